#include "helpers/tracker/session.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "helpers/tracker/edits.h"
#include "helpers/tracker/held.h"
#include "helpers/tracker/journal.h"
#include "helpers/tracker/keeping.h"

/* How long a session's first cell waits for build folders. The rest of them is kept afterwards. */
#define BUILD_SECONDS 0.25

static void *sessions; /* for tsearch(3) */

static int
compare_ids(const void *left, const void *right)
{
	int64_t one = *(const int64_t *)left, other = *(const int64_t *)right;

	return (one > other) - (one < other);
}

struct session *
session_find(int64_t id)
{
	struct session **found = tfind(&id, &sessions, compare_ids);

	return found ? *found : NULL;
}

struct session *
session_of(struct call *call, const char *field)
{
	struct session *session = session_find(call_integer(call, field));

	if (!session)
		fail(&call->why, "the workspace could not be opened");
	return session;
}

bool
session_refresh(struct session *session, struct suspects *suspects, struct buf *why)
{
	struct buf cause = {0};
	bool ok = spans_refresh(session->workspace, suspects, &cause) ||
	          fail(why, "the workspace cannot be read: %s", buf_string(&cause));

	buf_free(&cause);
	return ok;
}

void
session_drop_record(struct session *session, struct record *record)
{
	TAILQ_REMOVE(&session->records, record, entry);
	span_clear(&record->span);
	free(record);
}

static void
leave_workspace(struct session *session)
{
	if (session->origin && --session->workspace->tracking_sessions == 0)
		keeping_cancel(session->workspace);
	node_release(session->origin);
	session->origin = NULL;
	tree_release(session->workspace);
}

static void
destroy(void *item)
{
	struct session *session = item;

	for (struct record *next, *record = TAILQ_FIRST(&session->records); record; record = next) {
		next = TAILQ_NEXT(record, entry);
		session_drop_record(session, record);
	}
	changes_free(&session->total);
	leave_workspace(session);
	tree_release(session->home);
	tree_release(session->snapshot);
	free(session->shown);
	free(session);
}

static void
finish_journals(struct call *call, const struct tree *tree)
{
	struct strlist left = {0};

	if (journals_recover(tree->fd, tree->undo_folder, tree->path, &left))
		call_guard(
		    call, "files",
		    "an undo or a merge in this folder was cut short, and has now been finished");
	call_name_paths(call, tree,
	                "that undo or merge left these as they are, because they had changed since",
	                &left);
	strlist_free(&left);
}

static bool
begin_tracking(struct session *session, struct buf *why)
{
	struct tree *tree = session->workspace;
	struct changes unkept = {0};

	if (!session_refresh(session, NULL, why))
		return false;
	session->origin = node_retain(tree->state);
	if (tree->tracking_sessions++ > 0)
		return true;
	/* A fork's layers keep all that it began with. */
	changes_between(&unkept, tree->upper >= 0 ? tree->base->state : NULL, tree->state);
	keeping_queue(tree, &unkept);
	changes_free(&unkept);
	keeping_prepare_for_cell();
	keeping_store(BUDGET_BUILD, BUILD_SECONDS);
	return true;
}

/* A session is opened again after a restart, which may have found other secrets, or another folder
 * at the path. Its records stay. */
enum error_code
op_open(struct call *call)
{
	const struct json *place = json_get(call->request, "workspace");
	struct tree *tree =
	    tree_open(place, call_descriptor(call, call->request, "overlay"), NULL, &call->why);
	struct session *session = session_find(call_integer(call, "id"));

	if (!tree)
		return ERROR_STORAGE_FAILED;
	if (!session) {
		session = xcalloc(1, sizeof(*session));
		session->id = call_integer(call, "id");
		session->tracks = call_flag(call, "tracks");
		session->is_fork = call_flag(call, "is_fork");
		session->shown = xstrdup(json_string(json_get(call->request, "shown")) ?: "");
		TAILQ_INIT(&session->records);
		if (!tsearch(session, &sessions, compare_ids))
			abort();
	}
	if (tree == session->workspace) {
		tree_release(tree);
	} else {
		leave_workspace(session);
		session->workspace = tree;
		finish_journals(call, tree);
	}
	/* If this fails, each cell tries again, and tells why. */
	if (session->tracks && !session->origin)
		(void)begin_tracking(session, &call->why);
	return ERROR_NONE;
}

enum error_code
op_close(struct call *call)
{
	struct session *session = session_find(call_integer(call, "id"));

	if (session) {
		tdelete(session, &sessions, compare_ids);
		destroy(session);
	}
	return ERROR_NONE;
}

void
sessions_close_all(void)
{
	tdestroy(sessions, destroy);
	sessions = NULL;
}

static void
report_slowness(struct call *call, struct tree *tree)
{
	if (tree->watch_error)
		call_guard(
		    call, "files",
		    "the workspace cannot be watched (%s), so all its files are looked at around "
		    "each cell, which is slow; raise the sysctl fs.inotify.%s",
		    strerror(tree->watch_error),
		    tree->watch_error == ENOSPC ? "max_user_watches" : "max_user_instances");
	tree->watch_error = 0;
}

enum error_code
op_begin(struct call *call)
{
	struct session *session = session_of(call, "id");
	struct record *record, *next;

	if (!session || (!session->origin && !begin_tracking(session, &call->why)))
		return ERROR_STORAGE_FAILED;
	for (record = TAILQ_FIRST(&session->records); record; record = next) {
		next = TAILQ_NEXT(record, entry);
		if (!record->span.is_open && record->number < call_integer(call, "oldest"))
			session_drop_record(session, record);
	}
	/* What changes during the first wait is not the cell's, and must be kept too. */
	keeping_prepare_for_cell();
	if (!session_refresh(session, NULL, &call->why))
		return ERROR_STORAGE_FAILED;
	keeping_prepare_for_cell();
	report_slowness(call, session->workspace);
	record = xcalloc(1, sizeof(*record));
	record->number = call_integer(call, "span");
	record->is_undoable = call_flag(call, "undoable");
	span_begin(&record->span, session->workspace);
	TAILQ_INSERT_TAIL(&session->records, record, entry);
	return ERROR_NONE;
}

/* Numbers the change too. */
static bool
is_own(struct change *change, void *context UNUSED)
{
	static unsigned long count;

	change->order = ++count;
	return !change->is_mixed;
}

static void
add_own_changes(struct changes *total, const struct span *span)
{
	struct changes own = {0};

	changes_extend(&own, &span->changes, NULL, NULL);
	tree_drop_unchanged(span->tree, &own);
	changes_filter(&own, is_own, NULL);
	changes_extend(total, &own, tree_change_follows, span->tree);
	changes_free(&own);
}

void
session_total_so_far(const struct session *session, struct changes *total)
{
	const struct record *record;

	changes_extend(total, &session->total, NULL, NULL);
	TAILQ_FOREACH (record, &session->records, entry)
		if (record->span.is_open && record->span.tree == session->workspace)
			add_own_changes(total, &record->span);
}

bool
session_end_span(struct session *session, struct span *span, struct suspects *suspects,
                 struct call *call)
{
	bool ok = session_refresh(session, suspects, &call->why);

	span_end(span);
	tree_drop_unchanged(span->tree, &span->changes);
	call_put_changed(call, span->tree, &span->changes);
	add_own_changes(&session->total, span);
	return ok;
}

/* Says at once what no undo will bring back. A file that is changed again and again is named once.
 */
static void
name_lost(struct call *call, const struct session *session, const struct span *span)
{
	struct strlist paths = {0};
	struct moves moves;
	struct changes undoing = {0};

	CHANGES_FOREACH (change, &span->changes)
		changes_add(&undoing,
		            &(struct change){change->path, change->after, .after = change->before});
	moves_init(&moves, &undoing);
	CHANGES_FOREACH (edit, &undoing) {
		const struct change *first = changes_find(&session->total, edit->path);

		if (edit_is_lost(&moves, edit) &&
		    node_role(span->before, edit->path) == ROLE_SOURCE &&
		    (!edit->before || !first || first->before == edit->after))
			strlist_add(&paths, edit->path);
	}
	call_name_paths(call, span->tree, "no undo can bring these back, because " NOT_KEPT_CAUSE,
	                &paths);
	strlist_free(&paths);
	free(moves.edits);
	changes_free(&undoing);
}

enum error_code
op_end(struct call *call)
{
	struct session *session = session_of(call, "id");
	struct suspects suspects = {0};
	struct strlist mapped = {0};
	struct record *record = NULL;

	if (session)
		TAILQ_FOREACH (record, &session->records, entry)
			if (record->span.is_open && record->number == call_integer(call, "span"))
				break;
	if (!record) {
		buf_clear(&call->why);
		fail(&call->why, "the tracker was started again meanwhile");
		return ERROR_STORAGE_FAILED;
	}
	/* inotify does not report a write through a mapping. */
	held_list_mapped(session->shown, call_descriptor(call, call->request, "maps"), true,
	                 &mapped);
	for (size_t i = 0; i < mapped.count; i++)
		suspects_add(&suspects, mapped.items[i], SUSPECT_STATUS);
	strlist_free(&mapped);

	bool ok = session_end_span(session, &record->span, &suspects, call);

	if (record->is_undoable)
		name_lost(call, session, &record->span);
	if (!ok || !record->is_undoable)
		session_drop_record(session, record);
	return ok ? ERROR_NONE : ERROR_STORAGE_FAILED;
}
