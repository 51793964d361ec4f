#include "helpers/tracker/undo.h"

#include <stdlib.h>

#include "helpers/tracker/held.h"
#include "helpers/tracker/rescue.h"
#include "helpers/tracker/session.h"
#include "helpers/tracker/undo_plan.h"

static const char *const explanations[OBSTACLES] = {
    [CHANGED_SINCE] = "not taken back, because changed again since",
    [MIXED] = "not taken back, because another cell, a tool or a person changed them too",
    [BEING_WRITTEN] = "not taken back, because another process has them open for writing",
    [NOT_KEPT] = ("not taken back, because " NOT_KEPT_CAUSE),
    [TIED] = "not taken back, because another part of their database stays changed",
    [USED_REPOSITORY] = ("the repository has been used since, so its commits, branches and index "
                         "stay, and `git status` shows the files that were taken back"),
    [MAY_HOLD_LOST] = "not taken back, because they may hold the data of files that were not kept",
    [MAY_BE_OTHERS] = "not taken back, because whatever ran beside the cell may have written them",
};

static bool
is_undone(const struct record *record, int64_t since)
{
	return record->is_undoable && !record->span.is_open && record->number >= since;
}

static void
add_others(struct undo_plan *plan, struct node *from, struct node *to)
{
	struct changes changes = {0};

	changes_between(&changes, from, to);
	tree_drop_unchanged(plan->editing.tree, &changes);
	changes_extend(&plan->others, &changes, NULL, NULL);
	changes_free(&changes);
}

/* Returns the state after the last undone cell, or NULL if there is none. */
static struct node *
gather(struct undo_plan *plan, struct session *session, int64_t since)
{
	struct tree *tree = session->workspace;
	struct node *after = NULL;
	struct record *record;

	TAILQ_FOREACH (record, &session->records, entry) {
		if (!is_undone(record, since))
			continue;
		if (after)
			add_others(plan, after, record->span.before);
		changes_extend(&plan->undone, &record->span.changes, tree_change_follows, tree);
		plan->before = plan->before ?: record->span.before;
		plan->has_overlapped |= record->span.has_overlapped;
		after = record->span.after;
	}
	if (after)
		add_others(plan, after, tree->state);
	return after;
}

/* Otherwise something may have been built from the undone files, and must look older than they. */
static bool
is_all_as_before(const struct undo_plan *plan)
{
	for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++)
		if (plan->left[obstacle].count > 0)
			return false;
	CHANGES_FOREACH (change, &plan->others)
		if (node_role(NULL, change->path) != ROLE_GIT)
			return false;
	return true;
}

static void
list_held(struct call *call, const struct session *session, struct strlist *held)
{
	held_list_open(session->shown, json_get(call->request, "open_files"), held);
	held_list_mapped(session->shown, call_descriptor(call, call->request, "maps"), false, held);
	strlist_sort(held);
}

/* Whoever wrote a file with a tool may expect the undo to have taken that back. */
static void
name_own_others(struct call *call, const struct session *session, const struct undo_plan *plan)
{
	struct strlist paths = {0};

	CHANGES_FOREACH (other, &plan->others) {
		const struct change *own = changes_find(&session->total, other->path);

		if (own && own->after == other->after && change_name(other) &&
		    !changes_find(&plan->undone, other->path) &&
		    node_role(session->workspace->state, other->path) == ROLE_SOURCE)
			strlist_add(&paths, other->path);
	}
	call_name_paths(
	    call, session->workspace,
	    "not taken back, because they were changed by a file tool, a background run, "
	    "a merge, or a cell that was undone without files",
	    &paths);
	strlist_free(&paths);
}

static void
name_doubtful(struct call *call, const struct undo_plan *plan)
{
	struct strlist paths = {0};

	CHANGES_FOREACH (edit, &plan->editing.edits)
		if (plan->has_overlapped && change_name(edit) &&
		    node_role(plan->editing.tree->state, edit->path) == ROLE_SOURCE)
			strlist_add(&paths, edit->path);
	call_name_paths(call, plan->editing.tree,
	                "taken back and saved, though the background run or other cell that ran "
	                "beside this one may have written them",
	                &paths);
	strlist_free(&paths);
}

/* No list of changes has the workspace's own folder. */
static void
restore_root_mode(struct undo_plan *plan, const struct node *after)
{
	const struct tree *tree = plan->editing.tree;

	if (after && after->mode != plan->before->mode && after->mode == tree->state->mode &&
	    chmod(FD_PATH(tree->fd), plan->before->mode & ALLPERMS) < 0)
		strlist_add(&plan->editing.left, ".");
}

static bool
take_back(struct call *call, struct session *session, struct undo_plan *plan,
          const struct node *after)
{
	struct editing *editing = &plan->editing;
	struct span span;
	char *rescued;

	list_held(call, session, &editing->held);
	undo_plan_make(plan);
	name_own_others(call, session, plan);
	name_doubtful(call, plan);
	editing->keeps_times = is_all_as_before(plan);
	span_begin(&span, editing->tree);

	bool ok = rescue_replaced(editing, plan->has_overlapped, &rescued, &call->why) &&
	          edits_apply(editing, &call->why);

	if (ok) {
		restore_root_mode(plan, after);
		/* The files have been changed, so a failure to look at them fails no undo. */
		(void)session_end_span(session, &span, NULL, call);
	}
	json_put_any_string(&call->reply, "replaced_files", rescued);
	for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++)
		call_name_paths(call, editing->tree, explanations[obstacle], &plan->left[obstacle]);
	call_name_paths(call, editing->tree,
	                "not taken back, because they were changing, or cannot be written",
	                &editing->left);
	span_clear(&span);
	free(rescued);
	return ok;
}

static void
name_staying(struct call *call, const struct undo_plan *plan)
{
	struct tree *tree = plan->editing.tree;
	struct strlist paths = {0};

	CHANGES_FOREACH (change, &plan->undone)
		if (change_name(change) &&
		    !tree_nodes_agree(change->path, tree, change->before, tree,
		                      node_find(tree->state, change->path)))
			strlist_add(&paths, change->path);
	call_name_paths(call, tree,
	                "this undo was without files (--files), so these stay changed. No later "
	                "undo reaches them, but `git apply -R` reverses a diff of the session",
	                &paths);
	strlist_free(&paths);
}

enum error_code
op_undo(struct call *call)
{
	struct session *session = session_of(call, "id");
	int64_t since = call_integer(call, "since");
	bool ok = true;

	if (!session || !session_refresh(session, NULL, &call->why))
		return ERROR_STORAGE_FAILED;

	struct undo_plan plan = {
	    .editing = {.tree = session->workspace, .source = session->workspace}};
	const struct node *after = gather(&plan, session, since);

	if (call_flag(call, "files"))
		ok = take_back(call, session, &plan, after);
	else
		name_staying(call, &plan);
	for (struct record *next, *record = TAILQ_FIRST(&session->records); ok && record;
	     record = next) {
		next = TAILQ_NEXT(record, entry);
		if (is_undone(record, since))
			session_drop_record(session, record);
	}
	undo_plan_free(&plan);
	return ok ? ERROR_NONE : ERROR_STORAGE_FAILED;
}
