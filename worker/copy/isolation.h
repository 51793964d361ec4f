/*
 * Rids an isolated fork of what would still lead to its parent: descriptors and mappings that
 * cannot be opened again by their paths. Failure is -1 or false, with errno.
 */
#pragma once

#include "worker/copy/mappings.h"

/* Opens, with `flags`, the fork's own copy of a file that has no name. */
int isolation_copy_unnamed(const struct descriptor *descriptor, int flags);

/* Marks stale a file that the fork's sandbox lacks, and gives an empty file in its place. */
int isolation_disown(struct descriptor *descriptor);

/* For KIND_SHARED, which includes the parent's /proc. */
bool isolation_renew_shared(struct descriptor *descriptor);

/*
 * Maps the file at `path`, which may be NULL, and keeps what was written to a private mapping.
 * Without the file, a shared mapping becomes a copy.
 */
bool isolation_renew_mapping(const struct mapping *mapping, const char *path);
