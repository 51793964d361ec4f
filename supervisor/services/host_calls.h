/* Calls from a running cell to its client. */
#pragma once

#include "supervisor/local/run.h"

/* With `result`, which may be absent; or else with a `failure`. */
typedef void host_callback(void *context, const struct json *result, const char *failure);

/*
 * Sends a `host_call`. `members` are its `name`, `args` and `kwargs`, as JSON without braces.
 * `done` is called once, perhaps at once, and at the latest as the run ends.
 */
void host_call(struct run *run, const struct buf *members, host_callback *done, void *context);

/* A callback whose `context` is a worker call, which it answers. */
host_callback host_answer_worker_call;
