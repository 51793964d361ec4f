#include "helpers/tracker/undo_plan.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "helpers/tracker/companions.h"
#include "helpers/tracker/rescue.h"

/* What is less than this part of a lost file cannot be a compressed form of it. */
#define MAX_COMPRESSION 100

/* One pass over the edits. Tests of an edit look at the whole list, so `kept` is a second one. */
struct pass {
	struct undo_plan *plan;
	struct moves moves;
	bool *is_moved; /* for each edit: its current file goes back to another path */
	struct changes kept;
};

static void
leave(struct undo_plan *plan, const struct change *change, enum obstacle obstacle)
{
	if (change_name(change))
		strlist_add(&plan->left[obstacle], change->path);
}

/* A database's readers write to its table too, which must go back with the database's log. */
static bool
is_table_of_undone(const struct undo_plan *plan, const char *path)
{
	struct strlist companions = {0};
	bool is_undone = false;

	if (companion_is_table(path))
		companions_add(&companions, path);
	for (size_t i = 0; i < companions.count; i++)
		is_undone |= changes_find(&plan->undone, companions.items[i]) ||
		             node_find(plan->before, companions.items[i]);
	strlist_free(&companions);
	return is_undone;
}

/*
 * The undone cells' processes have ended, so whoever still has a file open for writing may have
 * written it: a background run, or a server that has added to its log.
 */
static bool
has_other_writer(const struct undo_plan *plan, const struct change *change)
{
	const struct node *old = change->before, *new = change->after;

	if (!node_is_file(new) || (node_is_file(old) && old->inode != new->inode))
		return false;

	bool has_grown = !node_is_file(old) || new->version->size > old->version->size;

	return (plan->has_overlapped ||
	        (has_grown && !strlist_has_sorted(&plan->editing.held, change->path))) &&
	       tree_is_being_written(plan->editing.tree, change->path);
}

/* OBSTACLES if nobody has built upon the change. */
static enum obstacle
find_conflict(const struct undo_plan *plan, const struct change *change)
{
	const struct tree *tree = plan->editing.tree;
	const struct node *current = node_find(tree->state, change->path);

	if (change->is_mixed && change_name(change))
		return MIXED;
	if (is_table_of_undone(plan, change->path))
		return OBSTACLES;
	if (!tree_nodes_agree(change->path, tree, change->after, tree, current))
		return CHANGED_SINCE;
	return has_other_writer(plan, change) ? BEING_WRITTEN : OBSTACLES;
}

static bool
is_still_changed(struct change *change, void *tree)
{
	return !tree_nodes_agree(change->path, tree, change->before, tree,
	                         node_find(((struct tree *)tree)->state, change->path));
}

/* HEAD, the index and the branches must agree, so they go back together or not at all. */
static void
list_used_repositories(const struct undo_plan *plan, const struct changes *changed,
                       struct strlist *used)
{
	CHANGES_FOREACH (other, &plan->others) {
		char *repository = change_name(other) ? companion_repository(other->path) : NULL;
		const char *name = repository ? other->path + strlen(repository) : NULL;

		if (name && (strcmp(name, "/HEAD") == 0 || strcmp(name, "/index") == 0 ||
		             !node_find(plan->before, repository)))
			strlist_add(used, repository);
		free(repository);
	}
	CHANGES_FOREACH (change, changed) {
		char *repository = change_name(change) ? companion_repository(change->path) : NULL;

		if (repository && find_conflict(plan, change) != OBSTACLES)
			strlist_add(used, repository);
		free(repository);
	}
	strlist_sort(used);
}

static void
choose_edits(struct undo_plan *plan)
{
	struct tree *tree = plan->editing.tree;
	struct changes changed = {0};
	struct strlist used = {0};

	changes_extend(&changed, &plan->undone, NULL, NULL);
	changes_filter(&changed, is_still_changed, tree);
	list_used_repositories(plan, &changed, &used);
	CHANGES_FOREACH (change, &changed) {
		char *repository = companion_repository(change->path);
		enum obstacle obstacle = find_conflict(plan, change);

		if (repository && strlist_has_sorted(&used, repository)) {
			if (!strlist_contains(&plan->left[USED_REPOSITORY], repository))
				strlist_add(&plan->left[USED_REPOSITORY], repository);
		} else if (obstacle != OBSTACLES) {
			leave(plan, change, obstacle);
		} else {
			changes_add(&plan->editing.edits,
			            &(struct change){change->path,
			                             node_find(tree->state, change->path),
			                             .after = change->before});
		}
		free(repository);
	}
	strlist_free(&used);
	changes_free(&changed);
}

static bool
is_moved(const struct pass *pass, const struct change *edit)
{
	return pass->is_moved[edit - pass->plan->editing.edits.items];
}

/* Byte code that cannot be brought back is removed, lest it pass for that of a restored source. */
static void
leave_unkept(struct pass *pass)
{
	CHANGES_FOREACH (edit, &pass->plan->editing.edits) {
		bool is_byte_code =
		    ends_with(edit->path, ".pyc") && strstr(edit->path, "__pycache__/");

		if (!edit_is_lost(&pass->moves, edit)) {
			changes_add(&pass->kept, edit);
			continue;
		}
		if (!is_byte_code)
			leave(pass->plan, edit, NOT_KEPT);
		if (node_is_file(edit->before) && (is_byte_code || is_moved(pass, edit)))
			changes_add(&pass->kept,
			            &(struct change){edit->path, edit->before, .after = NULL});
	}
}

static void
add_ties(struct strlist *tied, const char *path)
{
	char *repository = companion_repository(path);

	if (repository)
		strlist_adopt(tied, repository);
	else if (!companion_is_table(path))
		companions_add(tied, path);
}

/* A new Git object may be needed by whatever stays. It does no harm, and needs no mention. */
static void
leave_tied(struct pass *pass)
{
	struct undo_plan *plan = pass->plan;
	struct strlist tied = {0};

	CHANGES_FOREACH (other, &plan->others)
		if (change_name(other))
			add_ties(&tied, other->path);
	for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++)
		for (size_t i = 0; i < plan->left[obstacle].count; i++)
			add_ties(&tied, plan->left[obstacle].items[i]);
	strlist_sort(&tied);
	CHANGES_FOREACH (edit, &plan->editing.edits) {
		char *repository = companion_repository(edit->path);

		if (!strlist_has_sorted(&tied, repository ?: edit->path) ||
		    (repository &&
		     (edit->after || !strstr(edit->path + strlen(repository), "/objects/"))))
			changes_add(&pass->kept, edit);
		else if (!repository)
			leave(plan, edit, TIED);
		free(repository);
	}
	strlist_free(&tied);
}

static void
leave_obstructed(struct pass *pass)
{
	CHANGES_FOREACH (edit, &pass->plan->editing.edits) {
		if (edit_has_room(&pass->plan->editing, edit))
			changes_add(&pass->kept, edit);
		else
			leave(pass->plan, edit, CHANGED_SINCE);
	}
}

/* The size of the smallest file of the user's whose old contents are gone for good; or 0. */
static off_t
smallest_lost(const struct undo_plan *plan)
{
	off_t smallest = 0;

	CHANGES_FOREACH (change, &plan->undone) {
		const struct node *old = change->before;

		if (!node_is_file(old) || old->is_hidden || node_is_kept(old))
			continue;

		const struct change *edit = changes_find(&plan->editing.edits, change->path);
		enum role role = node_role(plan->before, change->path);
		off_t size = old->version->size;

		if (!(edit && edit->after) && (!smallest || size < smallest) &&
		    (role == ROLE_SOURCE || (role == ROLE_BUILD && size > pack_largest())) &&
		    is_still_changed(change, plan->editing.tree))
			smallest = size;
	}
	return smallest;
}

/* The size of the contents that an edit puts an end to, unless they are Git's or can be made again.
 */
static off_t
destroyed_size(const struct pass *pass, const struct change *edit)
{
	if (!node_is_file(edit->before) || edit_is_of_mode(edit) || is_moved(pass, edit))
		return 0;

	enum role role = node_role(pass->plan->editing.tree->state, edit->path);

	return role == ROLE_SOURCE || role == ROLE_BUILD ? edit->before->version->size : 0;
}

/* A lost file may have been split, so new files count together. */
static void
leave_irreplaceable(struct pass *pass)
{
	struct undo_plan *plan = pass->plan;
	off_t lost = smallest_lost(plan), removed = 0;

	CHANGES_FOREACH (edit, &plan->editing.edits)
		removed += edit->after || !lost ? 0 : destroyed_size(pass, edit);
	CHANGES_FOREACH (edit, &plan->editing.edits) {
		off_t size = lost || plan->has_overlapped ? destroyed_size(pass, edit) : 0;
		bool is_unsaved = size > 0 && !rescue_covers(plan->editing.tree, edit);

		if (size > 0 && lost &&
		    (edit->after ? is_unsaved * size : removed) > lost / MAX_COMPRESSION)
			leave(plan, edit, MAY_HOLD_LOST);
		else if (is_unsaved && plan->has_overlapped)
			leave(plan, edit, MAY_BE_OTHERS);
		else
			changes_add(&pass->kept, edit);
	}
}

static void
run_pass(struct undo_plan *plan, void (*filter)(struct pass *pass))
{
	struct changes *edits = &plan->editing.edits;
	struct pass pass = {plan, .is_moved = xcalloc(edits->count + 1, sizeof(bool))};

	moves_init(&pass.moves, edits);
	CHANGES_FOREACH (edit, edits) {
		const struct change *moved = moves_find(&pass.moves, edit);

		if (moved)
			pass.is_moved[moved - edits->items] = true;
	}
	filter(&pass);
	changes_free(edits);
	*edits = pass.kept;
	free(pass.moves.edits);
	free(pass.is_moved);
}

/* Leaving one edit may stand in the way of another. */
void
undo_plan_make(struct undo_plan *plan)
{
	size_t count;

	choose_edits(plan);
	do {
		count = plan->editing.edits.count;
		run_pass(plan, leave_unkept);
		run_pass(plan, leave_tied);
		run_pass(plan, leave_obstructed);
		run_pass(plan, leave_irreplaceable);
	} while (plan->editing.edits.count < count);
}

void
undo_plan_free(struct undo_plan *plan)
{
	editing_free(&plan->editing);
	changes_free(&plan->undone);
	changes_free(&plan->others);
	for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++)
		strlist_free(&plan->left[obstacle]);
}
