/* A session's own worker. What that does becomes the events of the session's lifecycle. */
#pragma once

#include "supervisor/local/queue.h"

enum event_kind {
	WORK,
	READY,
	DONE,
	TASK_DONE,
	INTERRUPT,
	EXPIRY,
	RESTART,
	KEEP,
	ENDED,
	EVENT_KINDS
};

struct event {
	enum event_kind kind;
	const struct job_report *report; /* with DONE */
	const struct worker_end *end;    /* with ENDED */
	bool kill;                       /* with INTERRUPT: see run_interrupt() */
};

/* For the files that make up the lifecycle: lifecycle.c, closing.c and this one. */
void lifecycle_dispatch(struct session *session, const struct event *event);
void lifecycle_enter(struct session *session, enum session_state state);
void lifecycle_abort_work(struct session *session, enum queue_scope scope, enum error_code verdict,
                          const char *message);

/* With the new generation, unless there is a `failure`. */
void lifecycle_answer_restarts(struct session *session, enum error_code failure,
                               const char *message);

/* Sets `worker`, and the session's folders if it has none. A spare may be ready already. */
void kernel_start(struct session *session);

/* For a session whose files must be there before its kernel, and so can have no spare's. */
void kernel_make_folders(struct session *session);

/* When a new one is ready: gives it the session's limits and environment. */
void kernel_prepare(struct session *session);

/* Sets `worker` to a copy that is ready. */
void kernel_adopt(struct session *session, struct worker *copy);
