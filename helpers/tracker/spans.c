#include "helpers/tracker/spans.h"

#include <math.h>

#include "helpers/tracker/keeping.h"

/* Leaves `changes` fit only to be freed. */
static void
attribute(struct tree *tree, struct changes *changes)
{
	struct span *span;

	if (LIST_EMPTY(&tree->spans))
		return;
	tree_drop_unchanged(tree, changes);
	LIST_FOREACH (span, &tree->spans, entry) {
		changes_extend(&span->changes, changes, NULL, NULL);
		CHANGES_FOREACH (change, changes)
			change->is_mixed = true;
	}
}

bool
spans_refresh(struct tree *tree, struct suspects *suspects, struct buf *why)
{
	struct node *old = node_retain(tree->state);
	struct changes changes = {0};
	bool ok = tree_scan(tree, suspects ?: &(struct suspects){0}, why);

	if (old && tree->state != old && (tree->tracking_sessions || !LIST_EMPTY(&tree->spans)))
		changes_between(&changes, old, tree->state);
	if (tree->tracking_sessions > 0 && changes.count > 0) {
		keeping_queue(tree, &changes);
		/* At once, since a write within the same tick of the clock shows only in the
		 * contents. */
		keeping_store(BUDGET_SMALL, INFINITY);
	}
	attribute(tree, &changes);
	changes_free(&changes);
	node_release(old);
	return ok;
}

void
span_begin(struct span *span, struct tree *tree)
{
	*span = (struct span){
	    .tree = tree_retain(tree), .is_open = true, .before = node_retain(tree->state)};
	if (!LIST_EMPTY(&tree->spans))
		span->has_overlapped = LIST_FIRST(&tree->spans)->has_overlapped = true;
	LIST_INSERT_HEAD(&tree->spans, span, entry);
}

void
span_end(struct span *span)
{
	LIST_REMOVE(span, entry);
	span->is_open = false;
	span->after = node_retain(span->tree->state);
}

void
span_clear(struct span *span)
{
	if (span->is_open)
		span_end(span);
	changes_free(&span->changes);
	node_release(span->before);
	node_release(span->after);
	tree_release(span->tree);
}
