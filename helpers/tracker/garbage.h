/* Folders that the tracker no longer needs. The supervisor has them removed, which may take long.
 */
#pragma once

#include "common/buf.h"

/* A relative path is taken from the working directory. */
void garbage_add(const char *path);

/* Adds `garbage` to a reply, if there is any. */
void garbage_put(struct buf *reply);
