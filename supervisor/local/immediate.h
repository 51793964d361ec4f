/*
 * Requests with `immediate`, and `spawn`, which are tasks that run beside the queue. They wait only
 * for each other, for a slow reader, and while the kernel is being started, ended or replaced. An
 * interrupt and a restart leave them alone.
 */
#pragma once

#include "supervisor/local/task.h"

/* For one session. Further requests wait. */
#define MAX_IMMEDIATE_AT_ONCE 8

/* A session's part. */
struct immediates {
	struct request_queue waiting;
	struct task *running[MAX_IMMEDIATE_AT_ONCE];
	ev_idle starter; /* never started, only fed */
	struct watch reader_drained;
};

void immediate_init(struct immediates *immediates);

/* A local_handler's `receive` and `take_turn`, for a task whose request may have `immediate`. */
void immediate_receive(struct local_session *session, struct request *request);
void immediate_take_turn(struct local_session *session, struct request *request);

/* Such a task calls this in place of lifecycle_end_task(). */
void immediate_end_task(struct local_session *session, const struct task *task);

/* The same, for a task that gives its request back, to be started again. */
void immediate_retry(struct local_session *session, const struct task *task,
                     struct request *request);

/* For lifecycle.c. */
void immediate_follow_state(struct local_session *session);
void immediate_abort_all(struct local_session *session, enum error_code code, const char *message);
bool immediate_is_idle(const struct local_session *session);
