/* A session's queue: the requests that take effect, and are answered, in the order they came. */
#pragma once

#include "supervisor/local/session.h"
#include "supervisor/local/task.h"

enum queue_scope {
	QUEUE_CELLS,
	QUEUE_JOBS, /* all that need the kernel which they were sent to */
	QUEUE_ALL
};

/* Marks the queued requests in `scope` to fail with `code` in their turn. */
void queue_reject(struct local_session *session, enum queue_scope scope, enum error_code code,
                  const char *message);

/* Answers opens and rejected requests from the front. Gives the first other request, or NULL. */
struct request *queue_advance(struct local_session *session);

/* Whether the request's answer is the description of this session. */
bool queue_is_opening(const struct request *request);

bool queue_needs_kernel(const struct request *request);

/* Starts on the head of the queue. That sets the session's `run` or its `task`, or neither. */
void queue_take_turn(struct local_session *session, struct request *request);

/* For a handler's `take_turn`: each takes the head off the queue, and starts it. */
void queue_start_task(struct local_session *session, struct request *request, task_starter *start);
void queue_start_job(struct local_session *session, struct request *request);
