/* A sandbox's own root file system. */
#pragma once

#include "protocol/launch.h"
#include "protocol/view.h"

struct mounts_extras {
	bool as_root;     /* the user is the host's root, who owns much of /proc */
	int documents;    /* a mount to attach, and close; or -1 */
	const char *home; /* gets an empty, writable folder in memory; or NULL */
	bool (*add_files)(const struct launch *launch, struct buf *why); /* or NULL */
};

/*
 * In new mount and PID namespaces: builds a root that holds a simplified view, /dev, /proc and
 * /tmp, and moves into it. No path is followed through a link, so a cell that shares the workspace
 * and changes it meanwhile can make this fail, but cannot redirect a mount.
 */
bool mounts_build(const struct launch *launch, const struct view *view,
                  const struct mounts_extras *extras, struct buf *why);

/*
 * For `add_files`: writes a file in /.cellar that has the last name in `path`, and mounts it on
 * `path` too if the sandbox shows a file or a link there.
 */
bool mounts_replace(const char *path, const char *data, size_t len, struct buf *why);
