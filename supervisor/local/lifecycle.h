/*
 * The life of a local session, as a table of state by event. Each function that is given a request
 * sees that the request is answered. closing.h has the ways to end a session.
 */
#pragma once

#include "supervisor/local/queue.h"
#include "supervisor/local/run.h"
#include "supervisor/local/session.h"
#include "supervisor/local/task.h"

enum event_kind {
	WORK, /* the queue may be able to move */
	READY,
	DONE,
	TASK_DONE,
	INTERRUPT,
	RESTART,
	KEEP, /* a `close` with `keep` has been queued */
	ENDED,
	EVENT_KINDS
};

struct event {
	enum event_kind kind;
	const struct job_report *report; /* with DONE */
	const struct worker_end *end;    /* with ENDED */
	bool kill;                       /* with INTERRUPT: see run_interrupt() */
};

void lifecycle_init(struct local_session *session);

/* Gives the session its first kernel: `copy`, which is ready, or if that is NULL a new kernel. */
void lifecycle_begin(struct local_session *session, struct worker *copy);

void lifecycle_dispatch(struct local_session *session, const struct event *event);
void lifecycle_enter(struct local_session *session, enum local_state state);

/* Adds a request to the session's queue. */
void lifecycle_enqueue(struct local_session *session, struct request *request);

/* Restarts the expiry timer, and advances the queue if possible. */
void lifecycle_touch(struct local_session *session);

void lifecycle_restart(struct local_session *session, struct request *request);

/*
 * Aborts the run, the task and the background runs, and rejects the queued requests in `scope`.
 * Only QUEUE_ALL ends the processes.
 */
void lifecycle_abort_work(struct local_session *session, enum queue_scope scope,
                          enum error_code code, const char *message);

/* Answers the waiting restarts with the new generation, unless there is a `failure`. */
void lifecycle_answer_restarts(struct local_session *session, enum error_code failure,
                               const char *message);

/* Called by the session's task: to go on to the task `next`, or with NULL to end. */
void lifecycle_next_task(struct local_session *session, struct task *next);
void lifecycle_end_task(struct local_session *session);

/* Also called by the task: a ready copy becomes the kernel; or a run's kernel is lost for good. */
void lifecycle_adopt_kernel(struct local_session *session, struct worker *copy);
void lifecycle_lose_kernel(struct local_session *session, struct run *run);
