/*
 * Tells whose a change is. Linux does not say who wrote a file, so a change belongs to the cell or
 * tool call during which it was made. Where several overlap, it belongs to the one that began last,
 * and the others get it as mixed. A change outside any span is somebody else's.
 */
#pragma once

#include "helpers/tracker/tree.h"

struct span {
	LIST_ENTRY(span) entry; /* in its tree while it is open, the latest first */
	struct tree *tree;
	bool is_open;
	bool has_overlapped;         /* another span */
	struct node *before, *after; /* the tree's states; `after` once the span has ended */
	struct changes changes;
};

/*
 * Brings a tree up to date, and gives its changes to its open spans, and to keeping.h. `suspects`
 * is as for tree_scan(), or NULL.
 */
bool spans_refresh(struct tree *tree, struct suspects *suspects, struct buf *why);

/* Refresh the tree just before each of these. */
void span_begin(struct span *span, struct tree *tree);
void span_end(struct span *span);

/* Frees what the span holds, and ends it if need be. */
void span_clear(struct span *span);
