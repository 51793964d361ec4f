/* The requests that checkpoint a local session's files and history, and that use checkpoints. */
#pragma once

#include "supervisor/local/session.h"

/*
 * Takes a checkpoint, sets the request's `checkpoint`, and goes on with `then`. For a `close`, a
 * host workspace is left out, and the checkpoint is kept even if the session is unnamed.
 */
struct task *checkpoints_take(struct local_session *session, struct request *request,
                              task_starter *then);

/* Restores the request's `checkpoint`, and then the snapshot that the request names, if any. */
task_starter checkpoints_restore;

task_starter checkpoints_fork;

/* These act at once, and the session need not be live. Each answers its request. */
void checkpoints_list(struct request *request);
void checkpoints_drop(struct request *request);
