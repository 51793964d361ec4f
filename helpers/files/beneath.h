/*
 * Opens a path that has been resolved and judged. The path stays beneath its root and follows
 * no link, so whatever has been swapped since makes it fail. Failure is -1 with errno, and the
 * cause in `why`.
 */
#pragma once

#include <sys/stat.h>

#include "common/buf.h"

struct beneath {
	const char *root;
	const char *path; /* relative; "" and "." are the root */
	struct buf *why;
};

/* Appends the path and what errno means for it to `why`. Keeps errno, and returns false. */
bool beneath_fail(const struct beneath *place);

/* A folder, for reading. */
int beneath_open_folder(const struct beneath *place);

/* A regular file. Nothing else is opened at all, so a FIFO or a device never notices. */
int beneath_open_file(const struct beneath *place, int flags, struct stat *status);

/* The folder that holds it, made if need be, as O_PATH. *name is its last component. */
int beneath_make_parent(const struct beneath *place, const char **name);

/* Fails, saying what it is instead, unless this is the status of a regular file. */
bool beneath_require_file(const struct beneath *place, const struct stat *status);
