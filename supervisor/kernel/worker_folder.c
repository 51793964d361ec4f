#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "common/fd.h"
#include "common/nofollow.h"
#include "common/proctree.h"
#include "supervisor/kernel/worker_state.h"

static int
open_in_proc(const struct worker *worker, const char *name, int flags)
{
	const struct process process = {.pid = worker->pid, .start_time = worker->start_time};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", worker->pid, name);

	int fd = open(path, flags | O_CLOEXEC), error = errno;

	/* Checked afterwards: if the pid has been reused, that was another process's file. */
	if (!process_is_running(&process)) {
		fd_close(&fd);
		error = ESRCH;
	}
	errno = error;
	return fd;
}

int
worker_open_folder(const struct worker *worker, const char *path)
{
	int root = open_in_proc(worker, "root", O_PATH | O_DIRECTORY);
	int folder = root < 0 ? -1 : nofollow_open_beneath(root, path + 1, O_PATH | O_DIRECTORY);

	fd_close(&root);
	return folder;
}

bool
worker_add_namespace(const struct worker *worker, const char *kind, struct fd_parcel *parcel)
{
	char path[32];

	snprintf(path, sizeof(path), "ns/%s", kind);
	return (parcel->fds[parcel->count++] = open_in_proc(worker, path, O_RDONLY)) >= 0;
}
