#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "common/fd.h"
#include "common/nofollow.h"
#include "common/proctree.h"
#include "supervisor/kernel/worker_state.h"

int
worker_open_folder(const struct worker *worker, const char *path)
{
	const struct process process = {.pid = worker->pid, .start_time = worker->start_time};
	char link[32];

	snprintf(link, sizeof(link), "/proc/%d/root", worker->pid);
	int root = open(link, O_PATH | O_DIRECTORY | O_CLOEXEC), error = errno;

	/* Checked afterwards: if the pid has been reused, that was another process's root. */
	if (!process_is_running(&process)) {
		fd_close(&root);
		error = ESRCH;
	}
	if (root < 0) {
		errno = error;
		return -1;
	}
	int folder = nofollow_open_beneath(root, path + 1, O_PATH | O_DIRECTORY);

	fd_close(&root);
	return folder;
}
