/* Storing a folder. */
#pragma once

#include "helpers/store/blobs.h"
#include "helpers/store/walk.h"

/* Files that are untouched since `previous`, a tree or nothing, are not read again. */
bool save_tree(struct database *db, const struct workspace *workspace, const struct hash *previous,
               struct hash *tree);
