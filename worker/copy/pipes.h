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
