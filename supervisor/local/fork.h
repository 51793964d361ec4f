/* The `fork` request, from a live kernel or a snapshot. */
#pragma once

#include "supervisor/local/task.h"

/* Linux nests 32 user namespaces, and the supervisor may itself be in a few. */
#define MAX_FORK_DEPTH 24

task_starter fork_start;

/* Whether the fork is still wanted, and there is room for it. If not, answers the request. */
bool fork_may_begin(struct request *request);
