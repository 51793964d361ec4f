/*
 * The state of a folder at one time, as a tree of nodes. A node never changes once it is in a tree,
 * so a later state shares all the subtrees that have stayed the same, and keeping a state costs
 * only a reference. Paths are relative to the root, with no empty, "." or ".." part.
 */
#pragma once

#include <sys/stat.h>

#include "helpers/tracker/pack.h"

/* A folder, a regular file, a link or a FIFO. Sockets and devices have no node. */
struct node {
	unsigned references;
	mode_t mode;
	bool is_hidden; /* from cells, so its contents are never read */
	bool is_racy;   /* a write just after it was looked at could have left its times the same */
	bool has_hard_links;
	dev_t device;
	ino_t inode;
	struct timespec mtime, ctime;

	struct version *version; /* of a regular file */
	char *target;            /* of a link */
	struct node **children;  /* sorted by name */
	size_t count;
	char name[];
};

/* What a path's place says of its file. Each role includes all that lies in such a folder. */
enum role {
	ROLE_SOURCE,
	ROLE_GIT,
	ROLE_BUILD,    /* probably made by a build, going by the folder's name */
	ROLE_PACKAGES, /* installed */
	ROLE_CACHE,    /* made again whenever it is missing or out of date */
};

/* With one reference, and no contents yet. */
struct node *node_new(const char *name, const struct stat *status);

/* Both accept NULL. The first returns its argument. */
struct node *node_retain(struct node *node);
void node_release(struct node *node);

/* Takes over a reference. Children must be added in order. */
void node_add_child(struct node *folder, struct node *child);

static inline bool
node_is_folder(const struct node *node)
{
	return node && S_ISDIR(node->mode);
}

static inline bool
node_is_file(const struct node *node)
{
	return node && S_ISREG(node->mode);
}

/* These accept NULL, and give NULL if there is no such node. */
struct node *node_child(const struct node *folder, const char *name);
struct node *node_find(struct node *root, const char *path);

/* Whether a file has the node's type and, if it is regular, its size and modification time. */
bool node_matches(const struct node *node, const struct stat *status);

/* Whether two nodes are of one regular file, with one size and modification time. */
bool node_is_same_file(const struct node *node, const struct node *other);

/* Opens a regular file's contents if they are in the pack or a layer. The caller closes them. */
bool node_open_kept(const struct node *node, const char *path, struct extent *extent);
bool node_is_kept(const struct node *node);

/* Steps through the children of two folders together. Either may be NULL, or no folder. */
struct node_pair {
	const struct node *folders[2];
	size_t positions[2];
	struct node *old, *new; /* one may be NULL */
	const char *name;
};
bool node_pair_next(struct node_pair *pair);

/* `root` shows the marks by which some folders are known, such as pyvenv.cfg. */
enum role node_role(struct node *root, const char *path);

/* Appends a name to a path, and returns the former length, for buf_truncate(). */
size_t path_push(struct buf *path, const char *name);
