/* Bringing a stored folder back. */
#pragma once

#include "helpers/store/blobs.h"
#include "helpers/store/walk.h"

/* Reads every blob of a tree. */
bool verify_tree(struct database *db, const struct hash *tree);

/* Makes an existing folder match, changing only what differs. If cut short, it can be run again. */
bool restore_tree(struct database *db, const struct workspace *workspace, const struct hash *tree);
