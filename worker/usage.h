/* What one cell cost: the CPU time of the worker and of the children it reaped, and its peak. */
#pragma once

#include "protocol/channel.h"

/* Keeps one descriptor, at `lowest_fd` or above. */
void usage_init(int lowest_fd);

void usage_begin(void);

/* Fills in the report's figures. Returns whether the cell reaped a child. */
bool usage_end(struct job_report *report);
