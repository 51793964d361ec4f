#include "worker/pools.h"

#include <dirent.h>
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/macros.h"
#include "common/proctree.h"
#include "common/strlist.h"

#define OMP_PAUSE_SOFT 1

/* In a row, since a thread at work may be caught in a moment's wait. */
#define QUIET_LOOKS 2

static const struct timespec between_looks = {.tv_nsec = 500000};

static int
note_library(struct dl_phdr_info *library, size_t size UNUSED, void *names)
{
	if (strstr(library->dlpi_name, "libgomp") || strstr(library->dlpi_name, "blas"))
		strlist_add(names, library->dlpi_name);
	return 0;
}

static bool
others_are_asleep(void)
{
	DIR *threads = opendir("/proc/self/task");
	bool are_asleep = threads;
	struct process thread;

	for (const struct dirent *entry; are_asleep && (entry = readdir(threads));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		are_asleep =
		    id <= 0 || id == gettid() || !process_read(id, &thread) || thread.state == 'S';
	}
	if (threads)
		closedir(threads);
	return are_asleep;
}

static bool
await_quiet(void)
{
	double deadline = clock_now() + POOLS_PATIENCE_SECONDS;

	for (int looks = 0; (looks = others_are_asleep() ? looks + 1 : 0) < QUIET_LOOKS;) {
		if (clock_now() > deadline)
			return false;
		(void)nanosleep(&between_looks, NULL);
	}
	return true;
}

bool
pools_rest(bool has_threads)
{
	struct strlist names = {0};
	bool has_openblas = false;

	dl_iterate_phdr(note_library, &names);
	for (size_t i = 0; i < names.count; i++) {
		void *library = dlopen(names.items[i], RTLD_LAZY | RTLD_NOLOAD);

		if (!library)
			continue;
		/* GNU OpenMP's threads would be missing from a copy, which would wait for them. */
		int (*pause_all)(int) = dlsym(library, "omp_pause_resource_all");

		if (pause_all)
			pause_all(OMP_PAUSE_SOFT);
		has_openblas |=
		    strstr(names.items[i], "openblas") || dlsym(library, "openblas_get_config");
		dlclose(library);
	}
	strlist_free(&names);
	/* OpenBLAS ends its pool at a fork, and hangs the source if another thread is using it. */
	return !has_openblas || !has_threads || await_quiet();
}
