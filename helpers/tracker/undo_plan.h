/* Decides which of some cells' changes an undo takes back. docs/files.md has the rules. */
#pragma once

#include "helpers/tracker/edits.h"

/* Why a path stays changed. */
enum obstacle {
	CHANGED_SINCE,
	MIXED,
	BEING_WRITTEN,
	NOT_KEPT,
	TIED,
	USED_REPOSITORY, /* the path is of its .git folder */
	MAY_HOLD_LOST,
	MAY_BE_OTHERS,
	OBSTACLES
};

struct undo_plan {
	struct node *before;   /* the state before the first undone cell */
	struct changes undone; /* by those cells */
	struct changes others; /* between those cells, and since */
	bool has_overlapped;   /* another span was open beside one of the cells */

	/* Results, but for the trees and `held`, which the caller sets. */
	struct editing editing;
	struct strlist left[OBSTACLES];
};

void undo_plan_make(struct undo_plan *plan);
void undo_plan_free(struct undo_plan *plan);
