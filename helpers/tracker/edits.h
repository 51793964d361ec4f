/*
 * Makes a tree's files what a list of edits says, through a journal. An edit is a change whose
 * `before` is the tree's current node, and whose `after` is the wanted node.
 */
#pragma once

#include "helpers/tracker/tree.h"

struct editing {
	struct tree *tree;
	const struct tree *source; /* of the wanted nodes */
	struct changes edits;

	/* A source gets the present time, so that builds notice it, unless one of these says not.
	 */
	bool keeps_times;
	struct strlist held; /* sorted paths that a kernel has open */

	struct strlist left; /* the paths that could not be changed after all */
};

/* The files that edits take away, for finding those that have only been moved. */
struct moves {
	const struct change **edits;
	size_t count;
};

/* Valid until `edits` changes. Free `moves->edits` afterwards. */
void moves_init(struct moves *moves, const struct changes *edits);

/* The edit that takes the wanted file away from another path, or NULL. */
const struct change *moves_find(const struct moves *moves, const struct change *edit);

/* Whether the edit is to a file's mode alone, and so needs no contents. */
bool edit_is_of_mode(const struct change *edit);

/* Whether the wanted contents are neither kept, nor to be had from another path. */
bool edit_is_lost(const struct moves *moves, const struct change *edit);

/*
 * False if something that the edits leave is in this edit's way: a file or link where a folder must
 * be, or a file in a folder that must go.
 */
bool edit_has_room(const struct editing *editing, const struct change *edit);

/* False if no file was changed. The tree must be refreshed before, and afterwards. */
bool edits_apply(struct editing *editing, struct buf *why);

void editing_free(struct editing *editing);
