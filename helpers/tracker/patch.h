/* Writes one file's change in the format that `git apply` takes, binary files and links included.
 */
#pragma once

#include <sys/types.h>

#include "common/buf.h"

/* One side of a change. A mode of 0 is no file. A link's contents are its target. */
struct side {
	mode_t mode;
	struct buf contents;
};

/* Whether the change must be written as a binary patch: JSON can carry only UTF-8. */
bool patch_is_binary(const struct side *before, const struct side *after);

/* Appends to `out`. False, with the cause in `why`, if diff(1) fails. */
bool patch_add(struct buf *out, const char *path, const struct side *before,
               const struct side *after, struct buf *why);
