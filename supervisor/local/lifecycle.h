/*
 * The life of a session, as a table of state by event. Each function that is given a request
 * sees that it is answered. None frees the session before it returns.
 */
#pragma once

#include "supervisor/local/run.h"
#include "supervisor/session/session.h"

/*
 * Gives it its first kernel: `copy`, which is ready, or if that is NULL a new one. Unless `owner`
 * is NULL, the session ends with that connection.
 */
void lifecycle_begin(struct session *session, struct connection *owner, struct worker *copy);

/* Adds a request to those that are carried out in order. */
void lifecycle_enqueue(struct session *session, struct request *request);

/* Something has happened: its time to expire starts again, and its queue may be able to move. */
void lifecycle_touch(struct session *session);

void lifecycle_interrupt(struct session *session, bool kill);
void lifecycle_restart(struct session *session, struct request *request);

/* Its cells get `verdict`. `request`, which may be NULL, is answered once nothing of it is left. */
void lifecycle_close(struct session *session, enum error_code verdict, struct request *request);

/* Ends its work and its kernel, checkpoints it, and only if that succeeds closes it. */
void lifecycle_keep(struct session *session, struct request *request);

/* Closes one that cannot have its first kernel. Whoever opened it is told why. */
void lifecycle_fail_to_begin(struct session *session, enum error_code code, const char *message);

/* Keeps a session that closes, and its files, until whatever uses them is done. */
void lifecycle_retain(struct session *session);
void lifecycle_release(struct session *session);

/* For its task. The first goes on to another, or ends it if `next` is NULL. */
void lifecycle_next_task(struct session *session, struct task *next);
void lifecycle_end_task(struct session *session);

/* Also for its task: a ready copy becomes its kernel; or a run's kernel is gone for good. */
void lifecycle_adopt_kernel(struct session *session, struct worker *copy);
void lifecycle_lose_kernel(struct session *session, struct run *run);
