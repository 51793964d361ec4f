/* Copying a folder that someone else may be changing. */
#pragma once

#include "common/buf.h"

#define TREE_MAX_DEPTH 400

/*
 * Makes `to`, with the files, folders, FIFOs and links of `from`, their modes and their times. It
 * follows no link. Data is shared where the file system can do that, and holes stay holes.
 */
bool tree_copy(const char *from, const char *to, struct buf *why);
