/*
 * Changes many files of a folder so that a kill at any instant can be made good. The new files are
 * first staged under temporary names, where a failure costs nothing. What remains then is only to
 * rename and remove, and can be repeated. A journal lists those steps, and the next tracker on that
 * folder finishes them, or removes what was staged. docs/files.md has the format.
 */
#pragma once

#include "helpers/tracker/steps.h"

/* Set `root`, and add the steps in the order of their paths. The rest starts as zeros. */
struct journal {
	int root;
	struct step *steps;
	size_t count;
	char *file;
	int lock;
};

/* Takes over the step's strings. */
void journal_add(struct journal *journal, struct step step);

/* Records the steps in `folder`, before any file is staged. `workspace` is the root's path. */
bool journal_begin(struct journal *journal, const char *folder, const char *workspace,
                   struct buf *why);

/* Takes the steps. Appends to `left` each path that it could not change. False if it took none. */
bool journal_commit(struct journal *journal, struct strlist *left, struct buf *why);

/* Removes whatever is still staged, and the journal. Call in any case. */
void journal_end(struct journal *journal);

/* Deals with the journals that killed trackers have left. True if it has finished any steps. */
bool journals_recover(int root, const char *folder, const char *workspace, struct strlist *left);
