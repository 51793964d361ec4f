/*
 * Warns of files that a cell meant to put beside its workspace. When the workspace is directly in
 * /tmp or /dev/shm, its parent is the session's private folder of that name, which has to be
 * writable. Other sessions pay nothing.
 */
#pragma once

#include "common/buf.h"

/* Call in a new sandbox, with what launch_private_parent() gives. */
void lost_files_watch(const char *parent);

/* Call when a cell ends. Appends a sentence about any new names in the folder. */
void lost_files_find(struct buf *warning);
