/*
 * A copy's own pipes and socket pairs, with what was waiting in them. One whose other end was in
 * another process leads nowhere. False with errno.
 */
#pragma once

#include "worker/copy/survey.h"

/* In the source: finds which ends belong together, and saves their contents without taking them. */
bool pipes_describe_all(void);

/* In the copy: makes this end, and its peer. */
bool pipes_renew(struct descriptor *descriptor);

/*
 * Those that lead nowhere are silent until this call, and at their end after it. So the interpreter
 * can put its objects right before a thread learns that a process has gone, and acts on that.
 */
void pipes_hang_up(void);

enum pipe_fate {
	PIPE_FOREIGN, /* the kernel had not the reading end alone */
	PIPE_EMPTY,   /* as it was, though more may have come and been read */
	PIPE_FILLED,  /* it holds no less than it did */
	PIPE_READ,    /* or closed */
};

/* After a takeover: what the dead kernel has done with a pipe since the copy. */
enum pipe_fate pipes_fate(ino_t inode);
