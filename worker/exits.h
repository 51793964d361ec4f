/*
 * How a process ended, for a copy that is not its parent. From 6.15 on, Linux keeps the status for
 * whoever has a pidfd, and a copy has its source's.
 */
#pragma once

#include "common/buf.h"
#include "common/proctree.h"

/* Before a copy. If the process cannot be watched, its status will be unknown. */
void exits_watch(const struct process *process);

/* In each copy that goes live. Only a takeover has a use for the watches. */
void exits_begin_copy(bool is_takeover);

/* These two are for a process that is no longer running. They allocate nothing. */
bool exits_has_succeeded(pid_t pid);

/* Gives the status as wait(2) would, once. If it is unknown, that is an exit with 255. */
int exits_take(pid_t pid);

/* Call when a cell ends. Appends a sentence about the unknown statuses that were given, if any. */
void exits_end_cell(struct buf *warning);
