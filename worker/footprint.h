/*
 * How much of its memory a kernel has rewritten or freed since its last undo step was parked. That
 * step alone then holds the old pages, which is what the supervisor's budget counts.
 */
#pragma once

#include "protocol/channel.h"

/*
 * Call before every copy of a live kernel, since any copy makes all pages look shared again. With
 * JOB_MEASURE in `flags`, fills in the report's sizes. Costs nothing until the first such job.
 */
void footprint_measure(uint32_t flags, struct ready_report *report);

/* Call when the last copy, which was a precopy, becomes an undo step. */
void footprint_begin_step(uint32_t flags);
