/*
 * The one way to a tool, for clients and for cells. A call goes through these steps, in order:
 * its arguments, its path by name, whose folder that is, its URL, its path with links followed, the
 * decision, the tool, and the record of its result.
 */
#pragma once

#include "supervisor/local/task.h"

/* For one cell. Further calls are queued. */
#define MAX_TOOL_CALLS_AT_ONCE 8

#define MAX_REDIRECTS 10

task_starter tools_start;

/* Whether a `tool` request names a file that only a live sandbox has. */
bool tools_need_kernel(const struct request *request);
