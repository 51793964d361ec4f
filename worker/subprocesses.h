/*
 * The processes that cells have left running, and what becomes of them in a copy. With no such
 * process, the check after a cell costs one system call.
 */
#pragma once

#include "common/buf.h"
#include "common/proctree.h"

/*
 * Call when a cell ends, saying whether it reaped a child, which may have left orphans. Appends a
 * sentence about the new processes, if any, and the worker's children as int32_t pids.
 */
void subprocesses_find(bool reaped, struct buf *warning, struct buf *children);

/* Before subprocesses_find(): a library's own process, such as a pool's worker, is never reported.
 */
void subprocesses_note_helper(pid_t pid, bool with_descendants);

/* Before subprocesses_prepare_copy(): a running child, which may have begun between cells. */
void subprocesses_note_child(pid_t pid);

/* In the source, before each copy. */
void subprocesses_prepare_copy(void);

/*
 * In each new copy, with the flags of its JOB_COPY. Sends a `processes` guard if the copy lacks
 * any. Only a takeover inherits the processes. Allocates nothing itself, and takes no lock.
 */
void subprocesses_report_copy(uint32_t flags);

/*
 * Whether the last cell left any process, even one that has ended and may have started another. A
 * search also finds what a thread or a widget's handler has started since. Allocates.
 */
bool subprocesses_exist(bool must_search);

/* After a takeover: gives each child that the source had, even if it has ended, and then false. */
bool subprocesses_take_child(struct process *child);
