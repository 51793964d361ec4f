/*
 * Keeps a copy from corrupting or misreading a file that is no longer as the copy's memory has it.
 * A stale descriptor becomes one with O_PATH, on which reads and writes fail, and a stale mapping
 * loses all access. A guard names each. docs/snapshots.md has the rules. False with errno.
 */
#pragma once

#include "worker/copy/survey.h"

/* In a live copy whose files are open: takes their locks, and disables what is stale. */
bool stale_settle(uint32_t flags);

/*
 * Around each cell. A copy beside its source looks again at the files that the two share, and a
 * stale database is named until it is closed. Other kernels pay nothing.
 */
void stale_begin_cell(void);
void stale_end_cell(void);
