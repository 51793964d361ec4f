/*
 * A task is a request that takes its turn in a session's queue, and waits for something other than
 * a job: a copy, the store or a person. The session does nothing else meanwhile.
 */
#pragma once

#include "supervisor/net/request.h"

struct local_session;

struct task {
	/*
	 * The session is being restarted or closed, and no longer waits. The task answers its
	 * request, now or later, and must not call lifecycle_end_task().
	 */
	void (*abort)(struct task *task, enum error_code code, const char *message);

	/* For `interrupt`; may be NULL. */
	void (*interrupt)(struct task *task);

	/* A restart waits for the task, since no new kernel may see a half-written workspace. */
	bool must_finish;
};

/* Gives the task that carries a request out, or NULL if the request is answered already. */
typedef struct task *task_starter(struct local_session *session, struct request *request);
