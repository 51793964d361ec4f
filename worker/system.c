#include "worker/system.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

int
system_interruptibly(const char *command)
{
	char *argv[] = {"sh", "-c", (char *)command, NULL};
	int status;
	pid_t child;

	/* Like system(3), keep waiting after a signal: the keeper has signalled the child too. */
	if (posix_spawn(&child, "/bin/sh", NULL, NULL, argv, environ) != 0 ||
	    TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return -1;
	return status;
}
