/* Background runs: cells that each run in a copy of the kernel, which ends with the run. */
#pragma once

#include "supervisor/local/run.h"
#include "supervisor/local/session.h"
#include "supervisor/local/task.h"

#define MAX_BACKGROUND_RUNS 16

task_starter background_start;

/* Kills the run, and all that it started. */
void background_abort(struct run *run, enum error_code code, const char *message);
void background_abort_all(struct local_session *session, enum error_code code, const char *message);
