/*
 * Opens a path that has been resolved and checked. The path stays beneath its root and follows no
 * link, so the open fails if a component has been swapped since. Failure is -1 with errno, and the
 * cause in `why`.
 */
#pragma once

#include <sys/stat.h>

#include "common/buf.h"

struct beneath {
	const char *root;
	const char *path; /* relative; "" and "." are the root */
	struct buf *why;
	int *cause;     /* gets the errno that `why` tells of */
	bool needs_top; /* beneath_make_parent() makes no folder directly in the root */
};

/* Appends the path and what errno means for it to `why`. Keeps errno, and returns false. */
bool beneath_fail(const struct beneath *place);

/* A folder, for reading. */
int beneath_open_folder(const struct beneath *place);

/* Opens a regular file. No other type is opened at all, so a FIFO or a device is not disturbed. */
int beneath_open_file(const struct beneath *place, int flags, struct stat *status);

/* Opens the folder as O_PATH, creating it if need be. */
int beneath_make_folder(const struct beneath *place);

/* The same for the parent folder. *name is the path's last component. */
int beneath_make_parent(const struct beneath *place, const char **name);

/* Fails, naming the file's type, unless this is the status of a regular file. */
bool beneath_require_file(const struct beneath *place, const struct stat *status);
