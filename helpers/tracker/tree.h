/*
 * A real folder, and its state when it was last looked at: a workspace, or a home. Sessions that
 * have the same folder share one tree.
 */
#pragma once

#include "helpers/tracker/layer.h"
#include "helpers/tracker/scan.h"
#include "protocol/json.h"

struct tree {
	LIST_ENTRY(tree) entry;
	unsigned references;
	char *path;
	char *undo_folder; /* for journal.h and rescue.h */
	int fd;            /* the files as cells see them */
	int upper;         /* an overlay's upper layer, which is all that needs a scan; or -1 */
	struct hidden hidden;

	struct node *state; /* NULL until the first refresh */
	struct watch *watch;
	bool is_unwatchable, needs_full_scan;
	int watch_error; /* why it is unwatchable, until a session has been told */
	char *excess;    /* why it has too many files to be refreshed again; or NULL */

	/* Of an isolated fork: what it began with, and both sides' states after its last merge. */
	struct layer *base;
	struct node *merged, *merged_into;

	/* What its forks begin with, and the state that this was made from. See fork.h. */
	struct layer *frozen;
	struct node *frozen_state;

	/* For keeping.h and spans.h. */
	unsigned tracking_sessions;
	LIST_HEAD(, span) spans;
};

/*
 * Gives the tree of a place, as protocol/tracker.h has it, with a reference. `overlay` is the
 * place's mount or -1, and is not taken over. Unless `base` is NULL, it stands for the place's
 * layers.
 */
struct tree *tree_open(const struct json *place, int overlay, struct layer *base, struct buf *why);

/* Both accept NULL. The first returns its argument. */
struct tree *tree_retain(struct tree *tree);
void tree_release(struct tree *tree);

/* Brings `state` up to date. `suspects` may have files that were written unseen, and is emptied. */
bool tree_scan(struct tree *tree, struct suspects *suspects, struct buf *why);

/* Opens a regular file of the folder, whatever has become of it, for reading. -1 with errno. */
int tree_open_file(const struct tree *tree, const char *path);

/* Whether any process has a regular file open or mapped for writing, as far as Linux tells. */
bool tree_is_being_written(const struct tree *tree, const char *path);

/* Whether a process has a lock on a regular file, as on a database that is open. */
bool tree_is_locked(const struct tree *tree, const char *path);

/* Opens a node's contents: those that are kept, or else the file, if it is still as the node says.
 */
bool tree_open_node(const struct tree *tree, const char *path, const struct node *node,
                    struct extent *extent);

/*
 * Whether two nodes of a path, which may be NULL, have the same type, mode and contents. Folders
 * are compared without their children. Contents that cannot be read count as different.
 */
bool tree_nodes_agree(const char *path, const struct tree *tree, const struct node *node,
                      const struct tree *other_tree, const struct node *other);

/* For changes_extend(), with the tree as the context. */
change_test tree_change_follows;

/* Drops the changes of a tree after which the file is as it was. */
void tree_drop_unchanged(struct tree *tree, struct changes *changes);
