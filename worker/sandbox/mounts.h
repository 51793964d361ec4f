/* A session's own root file system. */
#pragma once

#include "worker/sandbox/view.h"

/*
 * In the first process of new namespaces: builds a root that holds the view, /dev, /proc and /tmp,
 * and moves into it. No path is followed through a link, so a cell that shares the workspace and
 * changes it meanwhile can make this fail, but cannot redirect a mount.
 */
bool mounts_build(const struct launch *launch, const struct view *view, bool as_root,
                  struct buf *why);
