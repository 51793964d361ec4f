/* Copying a folder that someone else may be changing. */
#pragma once

#include <sys/stat.h>

#include "common/buf.h"

#define TREE_MAX_DEPTH 400

/*
 * Makes `to`, with the files, folders, FIFOs and links of `from`, their modes and their times. It
 * follows no link, and enters no mount. Data is shared where the file system can do that, and holes
 * stay holes.
 */
bool tree_copy(const char *from, const char *to, struct buf *why);

/* The same from an open folder. `to` may exist, and have folders in it. */
bool tree_copy_into(int from, const char *to, struct buf *why);

/* Gives an empty file the data, mode and times of another, whose status this is. False with errno.
 */
bool tree_copy_file(int from, int to, const struct stat *status);
