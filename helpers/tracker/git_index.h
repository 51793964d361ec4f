/*
 * Git rewrites its index whenever files' times have changed, as in `git status`. That is no change
 * to the repository, and must not stand in the way of an undo or a merge.
 */
#pragma once

#include <sys/types.h>

#include "common/buf.h"

#define GIT_INDEX_MAX_BYTES ((off_t)(256 * MIB))

/* Whether two indexes stage the same things. False for what cannot be read as an index. */
bool git_indexes_agree(const struct buf *one, const struct buf *other);
