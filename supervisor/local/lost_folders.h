/*
 * A session's managed workspace and home can be removed from outside, as by a cleaner of /tmp.
 * Until a restart, the sandbox then keeps the removed folders, in which nothing can be created.
 */
#pragma once

#include "supervisor/local/answer.h"
#include "supervisor/local/session.h"

/* Fails if the managed workspace is gone. For code that uses the files from outside the sandbox. */
bool lost_folders_check_workspace(const struct local_session *session, struct buf *why);

/* Fails if cells and tools would see different folders at the path of the host workspace. */
bool lost_folders_check_unmoved(const struct local_session *session, struct buf *why);

/* Whether a ready worker of the session, or a copy, has a managed workspace that is gone. */
bool lost_folders_include_workspace(const struct local_session *session,
                                    const struct worker *worker);

/* At a cell's end: adds a guard once the loss is found, and again for each cell that fails. */
void lost_folders_report(struct local_session *session, struct answer *answer, bool has_failed);

/* Call before a replacement kernel recreates the folders. Leaves a notice if they were gone. */
void lost_folders_note_start(struct local_session *session);
