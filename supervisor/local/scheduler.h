/* What each kind of request does when its turn in a session's queue has come. */
#pragma once

#include "supervisor/session/session.h"

bool turn_needs_kernel(const struct request *request);

/* Starts on the head of the queue. That sets the session's `run` or its `task`, or neither. */
void turn_take(struct session *session, struct request *request);
