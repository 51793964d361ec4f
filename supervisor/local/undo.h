/*
 * Protected cells: parking a copy before one, and going back to that by `undo`, a `%undo` cell or a
 * recovery. Which copies are kept is in undo_steps.h.
 */
#pragma once

#include "supervisor/local/run.h"

task_starter undo_start;

/* Goes back for the `%undo` cell at the head of the queue, which stays there, condemned if not. */
struct task *undo_start_for_cell(struct local_session *session, struct request *request,
                                 unsigned count);

/* Parks a copy for the cell at the head of the queue, which stays there. */
struct task *undo_protect(struct local_session *session, struct request *request);

/* For a job that is about to run in the kernel with no copy before it. */
void undo_note_unprotected(struct local_session *session, const struct request *request);

/* For a run that has ended, and will need no recovery. */
void undo_note_end(struct local_session *session);

/*
 * For a protected cell whose kernel has died: brings back the one from before it, and ends the run.
 * If that cannot be done it calls lifecycle_lose_kernel(). NULL if there is nothing to try.
 */
struct task *undo_recover(struct local_session *session, struct run *run);

void undo_forget(struct local_session *session);
