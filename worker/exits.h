/*
 * Exit statuses, for a copy that is not the process's parent. From 6.15 on, Linux keeps the status
 * for any holder of a pidfd, and a copy inherits its source's pidfds.
 */
#pragma once

#include "common/buf.h"
#include "common/proctree.h"

/* Before a copy. If the process cannot be watched, its status will be unknown. */
void exits_watch(const struct process *process);

/* Call in each copy that goes live. Only a takeover keeps the watches. */
void exits_begin_copy(bool is_takeover);

/* These two are for a process that is no longer running. They allocate nothing. */
bool exits_has_succeeded(pid_t pid);

/* Returns the status as wait(2) would, once. An unknown status is given as an exit with 255. */
int exits_take(pid_t pid);

/* Call when a cell ends. Appends a sentence about the unknown statuses that were given, if any. */
void exits_end_cell(struct buf *warning);
