/* Starting a program with none of our own descriptors, signal handlers or signal mask. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct spawn {
	char *const *argv; /* argv[0] is the program's path */
	char *const *env;  /* NULL for our own */
	const int *fds;    /* become its 0, 1, 2 and so on; -1 is /dev/null */
	size_t fd_count;
	int orphan_signal; /* what it gets when we die, or 0 */
};

/* Returns its pid, or -1 with errno, a failed exec included. It leads a new session. */
pid_t spawn(const struct spawn *how);

/* Lets this process open as many files as it may. What it spawns gets the limit as it was. */
bool spawn_raise_file_limit(void);

/* Gives every signal its default action, and unblocks them all. */
bool spawn_reset_signals(void);
