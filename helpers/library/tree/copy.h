/* The tree as ordinary files, for where it cannot be mounted. */
#pragma once

#include "protocol/errors.h"

/*
 * Writes it into a session's folder, whole or not at all, unless it is there already. It gives up
 * when the sandbox that waits for it has gone.
 */
enum error_code copy_write(const char *folder, size_t megabytes, struct buf *why);
