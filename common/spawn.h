/* Starting a program with none of the caller's descriptors, signal handlers or signal mask. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct spawn {
	char *const *argv; /* argv[0] is the program's path */
	char *const *env;  /* NULL for the caller's */
	const int *fds;    /* become the program's 0, 1, 2 and so on; -1 is /dev/null */
	size_t fd_count;
	int orphan_signal; /* what the program gets when the caller dies, or 0 */
	int mounts;        /* if positive, a mount namespace in which the program runs */
};

/* Returns the pid, or -1 with errno, also for a failed exec. The program leads a new session. */
pid_t spawn(const struct spawn *how);

/* Lets this process open as many files as it may. Spawned programs get the old limit. */
bool spawn_raise_file_limit(void);

/* Gives every signal its default action, and unblocks them all. */
bool spawn_reset_signals(void);
