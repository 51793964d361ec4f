#include "worker/copy/fallback.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/macros.h"
#include "common/proctree.h"
#include "common/strlist.h"
#include "worker/copy/pages.h"
#include "worker/jobs.h"

#define TIMEOUT_SECONDS 1
#define OMP_PAUSE_SOFT 1

/* Consecutive checks, since a busy thread may be caught in a brief wait. */
#define QUIET_CHECKS 2

static const struct timespec poll_interval = {.tv_nsec = 500000};

static struct pages ids;
static char warning[512];

static bool
others_are_asleep(void)
{
	struct process thread;

	if (!pages_list_threads(&ids))
		return false;
	PAGES_FOREACH (const int, id, &ids)
		if (*id != gettid() && process_read(*id, &thread) && thread.state != 'S')
			return false;
	return true;
}

static int
note_openmp(struct dl_phdr_info *library, size_t size UNUSED, void *names)
{
	if (strstr(basename(library->dlpi_name), "omp"))
		strlist_add(names, library->dlpi_name);
	return 0;
}

/* A paused OpenMP runtime starts new threads when needed, in the source and in the copy. */
static void
pause_openmp(void)
{
	struct strlist names = {0};

	dl_iterate_phdr(note_openmp, &names);
	for (size_t i = 0; i < names.count; i++) {
		void *library = dlopen(names.items[i], RTLD_LAZY | RTLD_NOLOAD);
		int (*pause_all)(int) = library ? dlsym(library, "omp_pause_resource_all") : NULL;

		if (pause_all)
			pause_all(OMP_PAUSE_SOFT);
		if (library)
			dlclose(library);
	}
	strlist_free(&names);
}

bool
fallback_prepare(const char *reason)
{
	double deadline = clock_now() + TIMEOUT_SECONDS;

	pause_openmp();
	for (int checks = 0; (checks = others_are_asleep() ? checks + 1 : 0) < QUIET_CHECKS;) {
		if (clock_now() > deadline)
			return false;
		(void)nanosleep(&poll_interval, NULL);
	}
	snprintf(
	    warning, sizeof(warning),
	    "the copy lacks the kernel's other threads (%zu), because %s; a library that waits "
	    "for its own would hang, so save your data with one that has none, and restart",
	    ids.len / sizeof(int) - 1, reason);
	return true;
}

void
fallback_report(void)
{
	jobs_guard("threads", warning);
}
