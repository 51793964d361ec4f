/* Calls from a running cell to its client. */
#pragma once

#include "supervisor/local/run.h"

/* Gets `result`, which may be absent; or else a `failure`. */
typedef void host_callback(void *context, const struct json *result, const char *failure);

/*
 * Sends a `host_call`. `members` are its `name`, `args` and `kwargs`, as JSON without braces.
 * `done` is called once, perhaps at once, and at the latest as the run ends.
 */
void host_call(struct run *run, const struct buf *members, host_callback *done, void *context);

/* A host_callback that answers the worker call in `context`. */
host_callback host_answer_worker_call;
