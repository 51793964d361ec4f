/*
 * The fork that makes a copy, and its keeper. The keeper has to be the copy's parent, and must not
 * be a child of the source. The two processes in between share the source's memory, so that its
 * page tables are copied once.
 */
#pragma once

#include <setjmp.h>
#include <stdint.h>

#include "common/fd.h"

enum fork_kind {
	FORK_PLAIN, /* fork(3), which takes the C library's locks and runs the atfork handlers */
	FORK_BARE,  /* the system call alone, as are the rest */

	/* The child shares the caller's descriptors: see table.h. */
	FORK_TO_HOLD,      /* the caller waits until the child calls spawn_stop_sharing() */
	FORK_TO_TAKE_OVER, /* the two keep sharing */
};

struct spawn {
	enum fork_kind kind;
	const struct fd_parcel *parcel; /* with the LAUNCH_FDS */
	const char *keeper_path;
	const uint64_t
	    *key;       /* if not NULL, the copy goes to the parcel's sandbox, and its keeper */
	jmp_buf *start; /* the copy jumps here, off its borrowed stack */
};

/* Call with all signals blocked. On failure, tells the supervisor why and returns false. */
bool spawn_copy(const struct spawn *how);

bool spawn_can_unshare_table(void);

/* Gives the calling thread a table of its own. False with errno. */
bool spawn_stop_sharing(void);
