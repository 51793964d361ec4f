/* The requests that store a session's files and history, and bring them back. */
#pragma once

#include "supervisor/session/session.h"

/* For `checkpoint`, `snapshot` with `files`, and `close` with `keep`. */
task_starter checkpoints_take;

/* For `restore` of a checkpoint, or of a snapshot that has one. Set the request's `checkpoint`. */
task_starter checkpoints_restore;

task_starter checkpoints_fork;

/* The first task of a session whose name may have checkpoints. No restart stops it. */
struct task *checkpoints_resume(struct session *session);

/* These act at once, and the session need not be live. Each answers its request. */
void checkpoints_list(struct request *request);
void checkpoints_drop(struct request *request);

/* Whether the store may have anything under that name. */
bool checkpoints_may_exist(const char *name);
