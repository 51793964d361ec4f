/* Puts a live copy in its workspace and its working directory, before it has any other thread. */
#pragma once

#include "common/fd.h"
#include "protocol/channel.h"

/* Call in the source, just before the fork. */
void workspace_note_directory(void);

/* The workspace's mount may follow the LAUNCH_FDS in `parcel`. */
bool workspace_enter(const struct fd_parcel *parcel, const struct copy_order *order, uint32_t flags,
                     struct buf *why);
