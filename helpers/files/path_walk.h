/* Follows a path as the kernel would for a cell, and notes the links on the way. */
#pragma once

#include "common/strlist.h"

#define PATH_WALK_MAX_LINKS 40

struct path_walk {
	char *end;            /* absolute and canonical; what does not exist is taken as written */
	struct strlist links; /* where each link that was followed lies */
	bool names_secret;    /* the path, or a link's target, is a secret path */
	bool loops;           /* the walk stopped after PATH_WALK_MAX_LINKS */
};

/* `root` is canonical, and relative paths start there. `alias` is its other name, or NULL. */
void path_walk_follow(struct path_walk *walk, const char *root, const char *alias,
                      const char *path);

/*
 * For a folder that cells see at `alias`, and that shares no path with the host. `end` is as cells
 * see it, and no link outside the folder is read. `path` is absolute, and `root` is any way in.
 */
void path_walk_follow_private(struct path_walk *walk, const char *root, const char *alias,
                              const char *path);
void path_walk_free(struct path_walk *walk);
