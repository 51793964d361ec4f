/* The differences between two states of a folder, as a list that is sorted by path. */
#pragma once

#include "helpers/tracker/node.h"

/* Holds a reference to each node. A node of NULL is no file. */
struct change {
	char *path;
	struct node *before, *after;
	bool is_mixed;       /* someone else had a part in the change, or may have had */
	unsigned long order; /* in a session's total: rises with the time of the first change */
};

/* All zeros is empty. */
struct changes {
	struct change *items;
	size_t count;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name can have none. */
#define CHANGES_FOREACH(item, changes)                                                             \
	for (struct change *item = (changes)->items;                                               \
	     item && item < (changes)->items + (changes)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Appends a copy of a change, whose path must sort after the others. */
void changes_add(struct changes *changes, const struct change *change);

/*
 * Fills an empty list with each node that differs in any way, though perhaps only in its times. A
 * folder on both sides is listed only for its mode. A hidden file is listed only if its folder is.
 */
void changes_between(struct changes *changes, struct node *before, struct node *after);

/* NULL if the path is not listed. */
struct change *changes_find(const struct changes *changes, const char *path);

/* Keeps the changes for which `keeps` is true. */
void changes_filter(struct changes *changes, bool (*keeps)(struct change *change, void *context),
                    void *context);

/*
 * Extends a list by what followed it. If a path is in both, it is mixed unless `follows` says that
 * the later change began where the earlier one ended. `follows` may be NULL, for always.
 */
typedef bool change_test(const struct change *earlier, const struct change *later, void *context);
void changes_extend(struct changes *changes, const struct changes *later, change_test *follows,
                    void *context);

void changes_free(struct changes *changes);

/* "added", "modified" or "deleted"; or NULL if the change concerns only a folder. */
const char *change_name(const struct change *change);
