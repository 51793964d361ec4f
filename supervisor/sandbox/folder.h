/*
 * The folders of a session and its forks. A shared folder holds their home and each managed
 * workspace. A fork's workspace is mounted on its parent's, and would come off if that were
 * removed; so a workspace that has been forked from is only emptied, until those forks are gone.
 */
#pragma once

#include <stdbool.h>

struct folder {
	char *path;
	const char *name; /* the last part of the path */
	struct folder *parent;
	struct fork_files
	    *fork_files; /* if this is an isolated fork's shared folder; freed with it */
	bool is_kept;    /* the folder is never removed or emptied */
	unsigned users, dependants;
	unsigned long workspaces; /* how many have been made in a shared folder */
};

/* These name a folder, with one user, and make nothing on the disk. `path` is taken over. */
struct folder *folder_new_shared(char *path);
struct folder *folder_new_workspace(struct folder *shared, struct folder *mounted_on);

/* The mount namespace in which a shared folder has its files, or -1 for the host's. Accepts NULL.
 */
int folder_mounts(const struct folder *shared);

/* Adds a user, and returns `folder`, which may be NULL. */
struct folder *folder_use(struct folder *folder);

/*
 * Gives up a use of both folders; `workspace` may be NULL. `done`, unless it is NULL, is called
 * from the loop when the files that this has left unused are gone.
 */
void folder_leave(struct folder *shared, struct folder *workspace, void (*done)(void *context),
                  void *context);
