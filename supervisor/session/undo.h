/* Protected cells: the copies parked before them, and going back to one by `undo` or recovery. */
#pragma once

#include "supervisor/run/run.h"
#include "supervisor/session/session.h"

#define UNDO_DEPTH 8

task_starter undo_start;

/* Goes back for the `%undo` cell at the head of the queue, which stays there, condemned if not. */
struct task *undo_start_for_cell(struct session *session, struct request *request);

/* Parks a copy for the cell at the head of the queue, which stays there. */
struct task *undo_protect(struct session *session, struct request *request);

/*
 * For a protected cell whose kernel has died: brings back the one from before it, and ends the run.
 * If that cannot be done it calls lifecycle_lose_kernel(). NULL if there is nothing to try.
 */
struct task *undo_recover(struct session *session, struct run *run);

void undo_forget(struct session *session);
