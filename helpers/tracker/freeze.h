/* Copies a tree's state to the disk: as a layer for its forks, or as a fork's own plain folder. */
#pragma once

#include "helpers/tracker/tree.h"

/*
 * Makes `tree->frozen` hold `state`, with a new layer if need be. That is the tree's own state,
 * perhaps with more hidden. Hidden files are left empty there, as are those that cannot be read,
 * which are appended to `unreadable`.
 */
bool freeze_tree(struct tree *tree, struct node *state, struct strlist *unreadable,
                 struct buf *why);

/* Fills an empty folder with what `tree->frozen` holds. */
bool freeze_copy(struct tree *tree, int folder, struct buf *why);
