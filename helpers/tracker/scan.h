/*
 * Reads a folder's state from the disk, reusing the nodes of an earlier state. Cells may be
 * changing the folder, so a scan goes by descriptors and follows no link.
 */
#pragma once

#include "common/strlist.h"
#include "helpers/tracker/changes.h"
#include "helpers/tracker/watch.h"

#define MAX_FILES 1000000

/* What cells cannot see. A hidden file stays so if a cell renames a folder above it. */
struct hidden {
	struct strlist paths; /* sorted */
	struct changes found; /* each with its first node as `after` */
};

struct scan {
	/* All of these may be zeros. */
	struct node *old;
	struct node *lower; /* if the folder is an overlay's layer: the state of those below */
	const char *layer;  /* if that layer is frozen: its path, which must outlive the nodes */
	struct hidden *hidden;
	struct watch *watch;             /* to which each folder that is listed is added */
	const struct suspects *suspects; /* sorted */
	bool is_partial;                 /* only the suspects are looked at */
	size_t most;                     /* how many files may be looked at, if not MAX_FILES */

	/* Results. */
	size_t files;
	int watch_error;       /* an errno, if a folder could not be watched */
	bool has_changed_link; /* a file with hard links is new or changed, perhaps with others */

	struct buf path, *why;
	struct timespec now;
};

/* Gives the state, with a reference; or NULL, with the cause in `why`. */
struct node *scan_run(struct scan *scan, int folder, struct buf *why);
