#include "helpers/tracker/summary.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "helpers/tracker/patch.h"
#include "helpers/tracker/progress.h"
#include "helpers/tracker/session.h"
#include "protocol/secrets.h"

/* Of a file that is compared. A small change to it still makes a small patch. */
#define MAX_FILE_BYTES ((off_t)(128 * MIB))

/* Once this many files have not fitted, the response counts as full. */
#define MAX_MISFITS 100

enum omission {
	GENERATED,
	SECRET,
	UNREADABLE,
	TOO_LARGE,
	OMISSIONS
};

static const char *const explanations[OMISSIONS] = {
    [GENERATED] = "not in the patch, because they are installed packages or caches",
    [SECRET] = "not in the patch, because they have the names of secrets",
    [UNREADABLE] = "not in the patch, because their contents were not kept, or they are no files",
    [TOO_LARGE] = "not in the patch, because they do not fit in a response",
};

struct patching {
	struct call *call;
	const struct tree *tree;
	struct node *origin;
	size_t end; /* the length that the reply must not pass */
	struct changes binaries;
	struct strlist omitted[OMISSIONS];
};

static bool
read_side(const struct tree *tree, const char *path, const struct node *node, struct side *side)
{
	struct extent extent = {.fd = -1};

	if (!node || node_is_folder(node))
		return true;
	side->mode = node->mode;
	if (node->target)
		buf_add_string(&side->contents, node->target);

	bool ok = node->target || (node->version && tree_open_node(tree, path, node, &extent) &&
	                           extent_read(extent, &side->contents));

	fd_close(&extent.fd);
	return ok;
}

static bool
is_too_large(const struct node *node)
{
	return node && node->version && node->version->size > MAX_FILE_BYTES;
}

static bool
add_file(struct patching *patching, const struct change *change, bool defers_binary)
{
	struct buf *reply = &patching->call->reply, text = {0};
	struct side before = {0}, after = {0};
	size_t start = reply->len;
	bool ok = true;

	if (patching->omitted[TOO_LARGE].count >= MAX_MISFITS || is_too_large(change->before) ||
	    is_too_large(change->after))
		strlist_add(&patching->omitted[TOO_LARGE], change->path);
	else if (!read_side(patching->tree, change->path, change->before, &before) ||
	         !read_side(patching->tree, change->path, change->after, &after))
		strlist_add(&patching->omitted[UNREADABLE], change->path);
	else if (defers_binary && patch_is_binary(&before, &after))
		changes_add(&patching->binaries, change);
	else if ((ok = patch_add(&text, change->path, &before, &after, &patching->call->why)))
		json_add_escaped(reply, buf_string(&text), text.len);
	if (reply->len > patching->end) {
		buf_truncate(reply, start);
		strlist_add(&patching->omitted[TOO_LARGE], change->path);
	}
	buf_free(&before.contents);
	buf_free(&after.contents);
	buf_free(&text);
	return ok;
}

/* Names the outermost folder of packages or caches, once. */
static void
omit_generated(struct strlist *omitted, struct node *state, const char *path)
{
	char *folder = xstrdup(path), *slash = folder;

	while ((slash = strchr(slash, '/'))) {
		char next = *++slash;

		*slash = '\0';
		if (node_role(state, folder) >= ROLE_PACKAGES)
			break;
		*slash = next;
	}
	if (omitted->count == 0 || strcmp(omitted->items[omitted->count - 1], folder) != 0)
		strlist_add(omitted, folder);
	free(folder);
}

/* Git applies nothing to a .git folder. Binary files come last, so that they crowd out no text. */
static bool
put_patch(struct patching *patching, const struct changes *changes)
{
	struct call *call = patching->call;
	bool ok = true;

	json_open(&call->reply, "patch", '"');
	CHANGES_FOREACH (change, changes) {
		struct node *state = change->after ? patching->tree->state : patching->origin;
		enum role role = node_role(state, change->path);

		if (!ok || !change_name(change) || role == ROLE_GIT ||
		    strcmp(basename(change->path), ".git") == 0)
			continue;
		if (role >= ROLE_PACKAGES)
			omit_generated(&patching->omitted[GENERATED], state, change->path);
		else if (is_secret_path(change->path))
			strlist_add(&patching->omitted[SECRET], change->path);
		else
			ok = add_file(patching, change, true);
		progress_report("comparing files", change - changes->items, changes->count);
	}
	CHANGES_FOREACH (change, &patching->binaries)
		ok = ok && add_file(patching, change, false);
	json_close(&call->reply, '"');
	for (enum omission omission = 0; omission < OMISSIONS; omission++) {
		call_name_paths(call, patching->tree, explanations[omission],
		                &patching->omitted[omission]);
		strlist_free(&patching->omitted[omission]);
	}
	changes_free(&patching->binaries);
	return ok;
}

/*
 * A path that is in both lists keeps the `before` of the change that came first. Each sharer takes
 * the other's part in it for an outsider's, so it is not called mixed.
 */
static void
join_total(struct changes *total, const struct changes *more, struct node *state)
{
	struct changes rest = {0};

	CHANGES_FOREACH (change, more) {
		struct change *known = changes_find(total, change->path);

		if (!known) {
			changes_add(&rest, change);
			continue;
		}
		if (change->order < known->order) {
			node_release(known->before);
			known->before = node_retain(change->before);
			known->order = change->order;
		}
		node_release(known->after);
		known->after = node_retain(node_find(state, change->path));
		known->is_mixed = false;
	}
	changes_extend(total, &rest, NULL, NULL);
	changes_free(&rest);
}

/* Joins the totals of the session and its `sharers`. Returns the oldest one's origin. */
static struct node *
gather_totals(const struct call *call, const struct session *session, struct changes *total)
{
	const struct session *oldest = session;

	session_total_so_far(session, total);
	JSON_FOREACH (id, json_get(call->request, "sharers")) {
		const struct session *sharer = session_find(json_integer(id, 0));
		struct changes more = {0};

		if (!sharer || !sharer->origin || sharer->workspace != session->workspace)
			continue;
		session_total_so_far(sharer, &more);
		join_total(total, &more, session->workspace->state);
		changes_free(&more);
		oldest = sharer->id < oldest->id ? sharer : oldest;
	}
	return oldest->origin;
}

static void
list_own(struct tree *tree, const struct changes *total, struct changes *changes)
{
	CHANGES_FOREACH (own, total) {
		struct node *current = node_find(tree->state, own->path);

		if (own->before || current)
			changes_add(changes, &(struct change){own->path, own->before, current,
			                                      .is_mixed = false});
	}
	tree_drop_unchanged(tree, changes);
}

static void
name_others(struct call *call, struct tree *tree, struct node *origin, const struct changes *total)
{
	struct strlist paths = {0};
	struct changes all = {0};

	changes_between(&all, origin, tree->state);
	CHANGES_FOREACH (change, &all)
		if (change_name(change) && !changes_find(total, change->path) &&
		    node_role(NULL, change->path) != ROLE_GIT &&
		    !tree_nodes_agree(change->path, tree, change->before, tree, change->after))
			strlist_add(&paths, change->path);
	call_name_paths(
	    call, tree,
	    "not listed, because they were changed outside this session's finished cells, "
	    "as by a person, another session or a process left running",
	    &paths);
	strlist_free(&paths);
	changes_free(&all);
}

static void
name_mixed(struct call *call, struct tree *tree, struct node *origin, const struct changes *total,
           const struct changes *listed)
{
	struct strlist paths = {0};

	CHANGES_FOREACH (change, listed) {
		const struct change *own = changes_find(total, change->path);
		const char *path = change->path;

		if (change_name(change) && node_role(tree->state, path) == ROLE_SOURCE &&
		    (own->is_mixed ||
		     !tree_nodes_agree(path, tree, own->after, tree, change->after) ||
		     !tree_nodes_agree(path, tree, own->before, tree, node_find(origin, path))))
			strlist_add(&paths, path);
	}
	call_name_paths(
	    call, tree,
	    "also changed outside this session's cells, so a patch may hold those edits, "
	    "or build on them",
	    &paths);
	strlist_free(&paths);
}

enum error_code
op_changes(struct call *call)
{
	struct session *session = session_of(call, "id");
	struct changes changes = {0};

	if (!session || !session_refresh(session, NULL, &call->why))
		return ERROR_STORAGE_FAILED;

	struct tree *tree = session->workspace;
	struct patching patching = {call, tree,
	                            session->is_fork ? tree->base->state : session->origin,
	                            .end = call_integer(call, "max_bytes")};

	if (session->is_fork) {
		changes_between(&changes, patching.origin, tree->state);
		tree_drop_unchanged(tree, &changes);
	} else if (session->origin) {
		struct changes total = {0};

		patching.origin = gather_totals(call, session, &total);
		list_own(tree, &total, &changes);
		name_others(call, tree, patching.origin, &total);
		name_mixed(call, tree, patching.origin, &total, &changes);
		changes_free(&total);
	}
	call_put_changed(call, tree, &changes);

	bool ok = !call_flag(call, "patch") || put_patch(&patching, &changes);

	changes_free(&changes);
	return ok ? ERROR_NONE : ERROR_STORAGE_FAILED;
}
