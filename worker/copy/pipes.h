/*
 * Gives a copy its own pipes and socket pairs, with their unread contents. An end whose peer was in
 * another process is left disconnected. Failure is false, with errno.
 */
#pragma once

#include "worker/copy/survey.h"

/* In the source: pairs up the ends, and saves their contents without consuming them. */
bool pipes_describe_all(void);

/* In the copy: makes this end, and its peer. */
bool pipes_renew(struct descriptor *descriptor);

/*
 * Disconnected ends are silent until this call, and at end of file after it. So the interpreter can
 * repair its objects before a thread learns that a process has gone, and acts on that.
 */
void pipes_hang_up(void);

enum pipe_state {
	PIPE_FOREIGN, /* not a pipe of which the kernel had only the reading end */
	PIPE_EMPTY,   /* still empty, though data may have come and been read */
	PIPE_FILLED,  /* holds no less than at the copy */
	PIPE_READ,    /* read from, or closed */
};

/* After a takeover: what the dead kernel has done with a pipe since the copy. */
enum pipe_state pipes_state(ino_t inode);
