/* The tree as ordinary files, for where it cannot be mounted. */
#pragma once

#include "protocol/errors.h"

/*
 * Writes the tree into a session's folder, whole or not at all, unless the tree is there already.
 * Gives up if the waiting sandbox has gone.
 */
enum error_code copy_write(const char *folder, size_t megabytes, struct buf *why);
