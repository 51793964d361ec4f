/*
 * Keeps a copy from corrupting or misreading a file that has changed since the copy's memory was
 * taken. A stale descriptor is reopened with O_PATH, on which reads and writes fail, and a stale
 * mapping loses all access. A guard names each. docs/snapshots.md has the rules. False with errno.
 */
#pragma once

#include "worker/copy/survey.h"

/* In a live copy whose files are open: takes their locks, and disables what is stale. */
bool stale_check_copy(uint32_t flags);

/* In a source: whether a file has changed since the last survey and mappings_read(). */
bool stale_has_any_file_changed(void);

/*
 * Call around each cell. A copy that runs beside its source rechecks the files that the two share,
 * and a stale database is reported until it is closed. Other kernels pay nothing.
 */
void stale_begin_cell(void);
void stale_end_cell(void);
