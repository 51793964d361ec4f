/*
 * The steps of a journal: renaming staged files into place, and removing others. Each can be taken
 * again after a kill, follows no link, and leaves a file alone that is not as it was planned for.
 */
#pragma once

#include <sys/stat.h>

#include "common/strlist.h"

#define STAGED_PREFIX ".cellar-staged-"

/* What becomes of one path. A mode of 0 is no file. */
struct step {
	char *path;
	char *staged; /* the file that takes its place; "" for a folder, or if only the mode changes
	               */
	mode_t mode;
	bool keeps_inode; /* the old file gets the staged file's contents, and stays */
	bool is_move;     /* the staged file may come to be the only name of its contents */

	/* The step is left out unless the path still has this. */
	mode_t old_mode;
	off_t old_size;
	struct timespec old_mtime;
};

/* The steps are in the order of their paths. Appends to `left` each path that it cannot change. */
void steps_take(int root, const struct step *steps, size_t count, struct strlist *left);

/* Removes whatever is still staged. */
void steps_clean_up(int root, const struct step *steps, size_t count);

/* Opens the folder that holds a path, and points *name at the rest. Follows no link. -1 with errno.
 */
int steps_open_parent(int root, const char *path, const char **name);
