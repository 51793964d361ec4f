/*
 * The steps from a `spawn` to a running process. The request is an immediate task, which gives the
 * request back after each wait, since the kernel may have changed meanwhile.
 */
#pragma once

#include "supervisor/local/session.h"

/* A local_handler's `receive` and `task`. */
void process_start_receive(struct local_session *session, struct request *request);
task_starter process_start_task;
