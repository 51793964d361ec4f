/*
 * What a person saves while a cell runs counts as that cell's change, and an undo takes it back. So
 * that nothing is lost that way, the sources that an undo replaces are first copied aside.
 */
#pragma once

#include "helpers/tracker/edits.h"

/* Whether the file that an edit replaces is of the kind and size that is copied. */
bool rescue_covers(const struct tree *tree, const struct change *edit);

/*
 * Copies into a new folder in the tree's undo folder, where only the last few such stay. The number
 * of new files is limited, unless `takes_all`. *folder becomes the folder's path, for free(3), or
 * NULL if there is nothing to copy.
 */
bool rescue_replaced(const struct editing *editing, bool takes_all, char **folder, struct buf *why);
