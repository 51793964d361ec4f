/* A session's queue: the requests that take effect, and are answered, in the order they came. */
#pragma once

#include "supervisor/session/session.h"

/*
 * Condemns requests to get `verdict` in their turn: the cells alone, all that need the kernel
 * that they were sent to, or every one.
 */
enum queue_scope {
	QUEUE_CELLS,
	QUEUE_JOBS,
	QUEUE_ALL
};
void queue_reject(struct session *session, enum queue_scope scope, enum error_code verdict,
                  const char *message);

/* Answers, from the front, what needs no kernel. Gives the first request that does, or NULL. */
struct request *queue_advance(struct session *session);

/* Whether its answer is the description of this session. */
bool queue_is_opening(const struct request *request);
