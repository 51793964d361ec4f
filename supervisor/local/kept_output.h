/* Puts what a run keeps for `attach` under the supervisor's overall bound: see base/spill.h. */
#pragma once

#include "supervisor/local/run.h"

/* For a run that has ended. From now on, call kept_output_load() before reading its output. */
void kept_output_add(struct run *run);

/*
 * Makes `output` and `answer` valid until a journal or spill is next used. False if they are lost.
 */
bool kept_output_load(struct run *run);
