/*
 * How much of its memory a kernel has rewritten or freed since its last step of undo was parked.
 * That step is then alone in holding the old pages, which is what the supervisor's budget counts.
 */
#pragma once

#include "protocol/channel.h"

/*
 * Call it before every copy of a live kernel, since any copy makes all pages look shared again.
 * With JOB_MEASURE in `flags` it fills in the report's sizes. Until the first such job it is free.
 */
void footprint_measure(uint32_t flags, struct copy_report *report);
