/* Copies a tree's state to the disk: as a layer for its forks, or as a fork's own plain folder. */
#pragma once

#include "helpers/tracker/tree.h"

/*
 * Makes `tree->frozen` hold the tree's state, with a new layer if that has changed. Appends to
 * `unreadable` the files that are left empty there, since they cannot be read. Hidden files are
 * too.
 */
bool freeze_tree(struct tree *tree, struct strlist *unreadable, struct buf *why);

/* Fills an empty folder with what `tree->frozen` holds. */
bool freeze_copy(struct tree *tree, int folder, struct buf *why);
