/*
 * Decides which files go into the pack, and when. A file's contents must be there before a cell
 * changes the file, since nothing tells of a write in advance.
 */
#pragma once

#include "helpers/tracker/tree.h"

/* Queues the new versions among a tree's latest changes, and notes those that they supersede. */
void keeping_queue(struct tree *tree, const struct changes *changes);

/* Forgets what is queued for a tree. */
void keeping_cancel(const struct tree *tree);

/* Stores the queued files of one budget, for at most that long. */
void keeping_store(enum budget budget, double seconds);

/* Stores all that a cell must wait for: build folders are left for later, unless they are small. */
void keeping_prepare_for_cell(void);

bool keeping_is_due(void);

/* Stores for a few milliseconds, between requests. */
void keeping_continue(void);
