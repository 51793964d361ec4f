/* Puts what a run keeps for `attach` under the supervisor's overall bound: see base/spill.h. */
#pragma once

#include "supervisor/local/run.h"

#define OUTPUT_LOST_CAUSE "the supervisor's disk was full or failed" SEE_RUNBOOK("output-dropped")

/* For a run that has ended. Its `output` and `answer` may be read only after the next function. */
void kept_output_add(struct run *run);

/* For any run. They stay until any journal or spill is next used. False if they are lost. */
bool kept_output_load(struct run *run);
