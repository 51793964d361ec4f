#include "helpers/tracker/merge.h"

#include <string.h>

#include "common/path.h"
#include "helpers/tracker/companions.h"
#include "helpers/tracker/edits.h"
#include "helpers/tracker/session.h"
#include "protocol/secrets.h"

struct merging {
	struct editing editing;
	struct tree *fork;
	struct strlist restricted; /* paths that the parent's cells cannot change */
	struct strlist conflicts, locked, written, withheld, git_settings;
};

/* A folder called .env is an environment, and no secret. */
static bool
is_withheld(const struct merging *merging, const struct change *change)
{
	bool is_secret =
	    is_secret_path(change->path) && !(node_is_folder(change->after ?: change->before) &&
	                                      is_env_name(basename(change->path)));

	return is_secret || path_is_within_any(change->path, &merging->restricted);
}

static bool
is_git_setting(const char *path)
{
	return strcmp(basename(path), ".git") == 0 ||
	       (node_role(NULL, path) == ROLE_GIT &&
	        (strstr(path, "/hooks/") || strstr(path, "/config") ||
	         ends_with(path, "/commondir")));
}

/* Whether the parent's file is as it was at the fork, or else as the last merge left it. */
static bool
is_untouched(const struct merging *merging, const struct change *change, const struct node *current)
{
	const struct tree *parent = merging->editing.tree, *fork = merging->fork;
	const char *path = change->path;
	const struct node *original = node_find(fork->base->state, path);

	if (tree_nodes_agree(path, fork, change->before, fork, original))
		return tree_nodes_agree(path, parent, current, fork, original);
	return tree_nodes_agree(path, parent, current, parent, node_find(fork->merged_into, path));
}

/* A cache that both have changed is the parent's to bring up to date. */
static void
choose_edit(struct merging *merging, const struct change *change)
{
	struct tree *parent = merging->editing.tree, *fork = merging->fork;
	const char *path = change->path;
	struct node *current = node_find(parent->state, path);

	if (tree_nodes_agree(path, parent, current, fork, change->after))
		return;
	if (is_withheld(merging, change) || (current && current->is_hidden)) {
		if (change_name(change))
			strlist_add(&merging->withheld, path);
	} else if (is_untouched(merging, change, current)) {
		changes_add(
		    &merging->editing.edits,
		    &(struct change){change->path, current, change->after, .is_mixed = false});
		if (change_name(change) && is_git_setting(path))
			strlist_add(&merging->git_settings, path);
	} else if ((change_name(change) || (current && !node_is_folder(current))) &&
	           node_role(fork->state, path) != ROLE_CACHE) {
		strlist_add(&merging->conflicts, path);
	}
}

/* A database takes no other's log, and whoever has it open would write over the merged data. */
static void
check_database(struct merging *merging, const struct change *edit)
{
	struct tree *parent = merging->editing.tree, *fork = merging->fork;
	bool is_locked = tree_is_locked(parent, edit->path), is_changed = false;
	struct strlist companions = {0};

	companions_add(&companions, edit->path);
	for (size_t i = 0; i < companions.count; i++) {
		char *path = companions.items[i];
		const struct node *current = node_find(parent->state, path);
		struct change change = {
		    path, .before = node_find(fork->merged ?: fork->base->state, path)};

		is_locked |= tree_is_locked(parent, path);
		is_changed |=
		    !companion_is_table(path) && !is_untouched(merging, &change, current) &&
		    !tree_nodes_agree(path, parent, current, fork, node_find(fork->state, path));
	}
	if (is_locked || is_changed)
		strlist_add(is_locked ? &merging->locked : &merging->conflicts, edit->path);
	else if (tree_is_being_written(parent, edit->path))
		strlist_add(&merging->written, edit->path);
	strlist_free(&companions);
}

static enum error_code
refuse(struct call *call, struct merging *merging)
{
	if (merging->conflicts.count > 0) {
		fail(&call->why, "nothing was merged, because the parent has changed these too: ");
		add_paths(&call->why, merging->fork, &merging->conflicts);
		fail(&call->why,
		     "; fork again. Or, for text that was committed when the fork was made, "
		     "`git add -A; cellar diff FORK | git apply -3` merges lines, but not the "
		     "fork's commits");
	} else {
		fail(&call->why, "nothing was merged, because the parent or another program has "
		                 "these open and locked: ");
		add_paths(&call->why, merging->fork, &merging->locked);
		fail(&call->why,
		     "; close them before a fork is made, and again before it is merged");
	}
	return ERROR_CONFLICT;
}

static enum error_code
write_files(struct call *call, struct session *parent, struct merging *merging)
{
	struct tree *fork = merging->fork;
	struct buf names = {0};
	struct span span;

	span_begin(&span, parent->workspace);

	bool ok = edits_apply(&merging->editing, &call->why);

	if (ok) {
		/* The files have been changed, so a failure to look at them fails no merge. */
		(void)session_end_span(parent, &span, NULL, call);
	}
	if (ok && merging->editing.left.count == 0) {
		node_release(fork->merged);
		node_release(fork->merged_into);
		fork->merged = node_retain(fork->state);
		fork->merged_into = node_retain(parent->workspace->state);
	}
	span_clear(&span);
	call_name_paths(call, fork,
	                "not merged, because they are secrets, or read-only in the parent",
	                &merging->withheld);
	call_name_paths(call, fork, "not merged, because they were changing, or cannot be written",
	                &merging->editing.left);
	call_name_paths(call, fork,
	                "merged while open for writing, so open them again: unless it appends, a "
	                "write lands at its old position",
	                &merging->written);
	add_paths(&names, fork, &merging->git_settings);
	if (names.len > 0)
		call_guard(
		    call, "git",
		    "git's hooks or configuration were merged. They can make git run programs "
		    "outside the sandbox, so review them before running git there: %s",
		    buf_string(&names));
	buf_free(&names);
	return ok ? ERROR_NONE : ERROR_STORAGE_FAILED;
}

enum error_code
op_merge(struct call *call)
{
	struct session *fork = session_of(call, "id");
	struct session *parent = fork ? session_of(call, "parent") : NULL;
	struct changes changes = {0};

	if (!parent || !session_refresh(fork, NULL, &call->why) ||
	    !session_refresh(parent, NULL, &call->why))
		return ERROR_STORAGE_FAILED;

	struct merging merging = {{.tree = parent->workspace, .source = fork->workspace},
	                          .fork = fork->workspace};

	JSON_FOREACH (path, json_get(call->request, "restricted"))
		strlist_add(&merging.restricted, json_string(path) ?: "");
	changes_between(&changes, merging.fork->merged ?: merging.fork->base->state,
	                merging.fork->state);
	tree_drop_unchanged(merging.fork, &changes);
	CHANGES_FOREACH (change, &changes)
		choose_edit(&merging, change);
	CHANGES_FOREACH (edit, &merging.editing.edits) {
		if (!edit_has_room(&merging.editing, edit))
			strlist_add(&merging.conflicts, edit->path);
		else if (change_name(edit))
			check_database(&merging, edit);
	}

	enum error_code code = merging.conflicts.count + merging.locked.count > 0
	                           ? refuse(call, &merging)
	                           : write_files(call, parent, &merging);

	changes_free(&changes);
	editing_free(&merging.editing);
	strlist_free(&merging.restricted);
	strlist_free(&merging.conflicts);
	strlist_free(&merging.locked);
	strlist_free(&merging.written);
	strlist_free(&merging.withheld);
	strlist_free(&merging.git_settings);
	return code;
}
