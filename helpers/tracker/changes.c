#include "helpers/tracker/changes.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/strlist.h"

/* Takes over what the change holds. */
static void
adopt(struct changes *changes, struct change change)
{
	changes->items = xgrow(changes->items, changes->count, sizeof(change));
	changes->items[changes->count++] = change;
}

void
changes_add(struct changes *changes, const struct change *change)
{
	adopt(changes,
	      (struct change){xstrdup(change->path), node_retain(change->before),
	                      node_retain(change->after), change->is_mixed, change->order});
}

static void
drop(struct change *change)
{
	free(change->path);
	node_release(change->before);
	node_release(change->after);
}

static bool
is_hidden(const struct node *node)
{
	return node && node->is_hidden;
}

static void
add_differences(struct changes *changes, struct buf *path, const struct node *before,
                const struct node *after)
{
	bool is_on_both_sides = node_is_folder(before) && node_is_folder(after);

	for (struct node_pair pair = {.folders = {before, after}}; node_pair_next(&pair);) {
		struct node *old = pair.old, *new = pair.new;

		if (old == new || (is_on_both_sides && (is_hidden(old) || is_hidden(new))))
			continue;

		size_t len = path_push(path, pair.name);

		if (!node_is_folder(old) || !node_is_folder(new) || old->mode != new->mode)
			changes_add(changes, &(struct change){(char *)buf_string(path), old, new,
			                                      .is_mixed = false});
		add_differences(changes, path, old, new);
		buf_truncate(path, len);
	}
}

void
changes_between(struct changes *changes, struct node *before, struct node *after)
{
	struct buf path = {0};

	if (before != after)
		add_differences(changes, &path, before, after);
	if (changes->count > 1)
		qsort(changes->items, changes->count, sizeof(*changes->items), compare_string_keys);
	buf_free(&path);
}

struct change *
changes_find(const struct changes *changes, const char *path)
{
	return changes->count > 0 ? bsearch(&path, changes->items, changes->count,
	                                    sizeof(*changes->items), compare_string_keys)
	                          : NULL;
}

void
changes_filter(struct changes *changes, bool (*keeps)(struct change *change, void *context),
               void *context)
{
	size_t kept = 0;

	CHANGES_FOREACH (change, changes) {
		if (keeps(change, context))
			changes->items[kept++] = *change;
		else
			drop(change);
	}
	changes->count = kept;
}

void
changes_extend(struct changes *changes, const struct changes *later, change_test *follows,
               void *context)
{
	struct changes joined = {0};
	size_t taken = 0;

	if (later->count == 0)
		return;
	CHANGES_FOREACH (next, later) {
		int order = 1;

		while (taken < changes->count &&
		       (order = strcmp(changes->items[taken].path, next->path)) < 0)
			adopt(&joined, changes->items[taken++]);
		if (order != 0) {
			changes_add(&joined, next);
			continue;
		}

		struct change both = changes->items[taken++];

		both.is_mixed |= next->is_mixed || (follows && !follows(&both, next, context));
		node_release(both.after);
		both.after = node_retain(next->after);
		adopt(&joined, both);
	}
	while (taken < changes->count)
		adopt(&joined, changes->items[taken++]);
	free(changes->items);
	*changes = joined;
}

void
changes_free(struct changes *changes)
{
	CHANGES_FOREACH (change, changes)
		drop(change);
	free(changes->items);
	*changes = (struct changes){0};
}

const char *
change_name(const struct change *change)
{
	bool was = change->before && !node_is_folder(change->before);
	bool is = change->after && !node_is_folder(change->after);

	return was && is ? "modified" : is ? "added" : was ? "deleted" : NULL;
}
