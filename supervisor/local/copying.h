/* The task of waiting for a copy of a worker: for a snapshot, a fork or a background run. */
#pragma once

#include "supervisor/base/deadline.h"
#include "supervisor/kernel/worker.h"
#include "supervisor/local/answer.h"
#include "supervisor/local/session.h"
#include "supervisor/local/task.h"

struct copying {
	struct task task;
	struct local_session *session;
	struct request *request; /* for the callbacks; may be NULL */
	void *context;
	struct answer answer; /* the copy's guards */

	/* Exactly one of these is called, and the task then ends. `made` takes over the copy. */
	void (*made)(struct copying *copying, struct worker *copy);
	void (*failed)(struct copying *copying, enum error_code code, const char *message);
	task_starter *then; /* after `made`, for the same request; may be NULL */

	/* With JOB_REUSE: taken over, and given to `made` if the kernel says that it will do. */
	struct worker *precopy;
	bool reuses_precopy;

	struct worker *worker;
	struct deadline patience; /* with the kernel, which may be busy with a task of its own */
};

/* `plan` has the session, the request, the context and the callbacks. */
struct task *copying_start(const struct copying *plan, struct worker *source,
                           const struct copy_options *options);

/* A `failed` callback that only fails the request. */
void copying_fail_request(struct copying *copying, enum error_code code, const char *message);

/* Kills a worker that nobody needs. The session is not freed until the worker has ended. */
void copying_discard(struct local_session *session, struct worker *worker);
