/* Which of a backend's `sync` files have changed. */
#pragma once

#include "common/strlist.h"

#define MAX_SYNCED_FILES 200000

/*
 * For a forked job. Appends a record for each file, in order: a stamp that changes with the file,
 * the local path, and the path in the remote workspace, each with a NUL. A file with a secret's
 * name is left out unless `paths` lists that file itself. Links inside folders are not followed.
 */
bool sync_files_list(const struct strlist *paths, struct buf *out, struct buf *why);

/* Appends the two paths of each file in `now` that is not the same in `before`. */
void sync_files_compare(const struct buf *before, const struct buf *now, struct buf *pairs);
