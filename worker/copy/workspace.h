/* Moves a fork into its own copy of the workspace, before it has any other thread. */
#pragma once

#include "common/fd.h"
#include "protocol/channel.h"

/* The workspace's mount may follow the LAUNCH_FDS in `parcel`. */
bool workspace_enter(const struct fd_parcel *parcel, const struct copy_order *order,
                     struct buf *why);
