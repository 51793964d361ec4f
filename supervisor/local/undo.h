/*
 * Protected cells: parking a copy before each, and going back to that copy by `undo`, a `%undo`
 * cell or a recovery. undo_steps.h decides which copies are kept.
 */
#pragma once

#include "protocol/undo_cell.h"
#include "supervisor/local/run.h"

task_starter undo_start;

/* Undoes for the `%undo` cell at the head of the queue, which stays there. A failure rejects it. */
struct task *undo_start_for_cell(struct local_session *session, struct request *request,
                                 const struct undo_cell *cell);

/* Parks a copy for the cell at the head of the queue, which stays there. */
struct task *undo_protect(struct local_session *session, struct request *request);

/* For a job that is about to run without a protective copy. */
void undo_note_unprotected(struct local_session *session, const struct request *request);

/* For a run that has ended, and will need no recovery. */
void undo_note_end(struct local_session *session);

/*
 * For a protected cell whose kernel has died: restores the kernel from before the cell, and ends
 * the run. Calls lifecycle_lose_kernel() if that fails. Gives NULL if there is nothing to try.
 */
struct task *undo_recover(struct local_session *session, struct run *run);

void undo_forget(struct local_session *session);
