/* Runs a JOB_EXECUTE as bash runs a script: at top level, parsing one command at a time. */
#pragma once

#include "worker/jobs.h"

void cell_run(const struct job *job);
