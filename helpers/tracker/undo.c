#include "helpers/tracker/undo.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "helpers/tracker/rescue.h"
#include "helpers/tracker/session.h"

/* A person is unlikely to have saved a file during a shorter cell. */
#define RESCUE_SECONDS 2

/* Files that total less than this part of a lost file cannot be a compressed form of it. */
#define MAX_COMPRESSION 100

enum obstacle {
	CHANGED_SINCE,
	MIXED,
	NOT_KEPT,
	TIED,
	MAY_HOLD_LOST,
	OBSTACLES
};

static const char *const explanations[OBSTACLES] = {
    [CHANGED_SINCE] = "not taken back, because changed again since",
    [MIXED] = "not taken back, because another cell, a tool or a person changed them too",
    [NOT_KEPT] = "not taken back, because their contents were not kept (too large, or past the "
                 "budget kept_files_mb)",
    [TIED] = "not taken back, because another part of their database or repository stays changed",
    [MAY_HOLD_LOST] = "not removed, because they may hold the data of files that were not kept",
};

/* SQLite's and DuckDB's. */
static const char *const journal_suffixes[] = {"-wal", "-journal", "-shm", ".wal"};

struct undoing {
	struct editing editing;
	struct node *before; /* the state before the first undone cell */
	struct changes undone;
	struct changes later; /* since the last undone cell */
	bool needs_rescue;
	struct strlist left[OBSTACLES];
	struct strlist blocked; /* sorted: see block_companions() */
};

static bool
follows(const struct change *earlier, const struct change *later, void *tree)
{
	return tree_nodes_agree(later->path, tree, earlier->after, tree, later->before);
}

static bool
is_undone(const struct record *record, int64_t since)
{
	return record->is_undoable && !record->span.is_open && record->number >= since;
}

static void
gather(struct undoing *undoing, struct session *session, int64_t since)
{
	struct tree *tree = session->workspace;
	struct node *after = NULL;
	struct record *record;

	TAILQ_FOREACH (record, &session->records, entry) {
		if (!is_undone(record, since))
			continue;
		changes_extend(&undoing->undone, &record->span.changes, follows, tree);
		undoing->before = undoing->before ?: record->span.before;
		undoing->needs_rescue |=
		    record->span.has_overlapped || record->span.seconds >= RESCUE_SECONDS;
		after = record->span.after;
	}
	if (after)
		changes_between(&undoing->later, after, tree->state);
	tree_drop_unchanged(tree, &undoing->later);
}

/* SQLite's readers write to this table too, and it must match the database's log. */
static bool
is_sqlite_table(const char *path)
{
	return ends_with(path, "-shm");
}

static void
leave(struct undoing *undoing, const struct change *change, enum obstacle obstacle)
{
	if (change_name(change))
		strlist_add(&undoing->left[obstacle], change->path);
}

/* Makes an edit of each change that nobody has built upon. */
static void
choose_edits(struct undoing *undoing)
{
	struct tree *tree = undoing->editing.tree;

	CHANGES_FOREACH (change, &undoing->undone) {
		struct node *current = node_find(tree->state, change->path);

		if (tree_nodes_agree(change->path, tree, change->before, tree, current))
			continue;
		if (change->is_mixed && change_name(change))
			leave(undoing, change, MIXED);
		else if (!tree_nodes_agree(change->path, tree, change->after, tree, current) &&
		         !is_sqlite_table(change->path))
			leave(undoing, change, CHANGED_SINCE);
		else
			changes_add(&undoing->editing.edits,
			            &(struct change){change->path, current, change->before,
			                             .is_mixed = false});
	}
}

/* What is known of an edit while the list is being sorted out. */
struct fate {
	bool is_lost;  /* its wanted contents cannot be had */
	bool is_moved; /* its current file goes back to another path */
};

/* Whether the files that the edits remove could be what the cell has made of the lost files. */
static bool
find_fates(const struct undoing *undoing, struct fate *fates)
{
	const struct changes *edits = &undoing->editing.edits;
	off_t lost = 0, removed = 0;
	struct moves moves;

	moves_init(&moves, edits);
	CHANGES_FOREACH (edit, edits) {
		const struct change *moved = moves_find(&moves, edit);
		bool is_lost =
		    edit->after && !node_is_kept(edit->after) && !moved && !edit_is_of_mode(edit);

		if (moved)
			fates[moved - edits->items].is_moved = true;
		fates[edit - edits->items].is_lost = is_lost && !node_is_folder(edit->after);
	}
	CHANGES_FOREACH (edit, edits) {
		const struct fate *fate = &fates[edit - edits->items];

		if (fate->is_lost && !edit->before &&
		    node_role(undoing->before, edit->path) <= ROLE_BUILD)
			lost += edit->after->version->size;
		if (!edit->after && node_is_file(edit->before) && !fate->is_moved)
			removed += edit->before->version->size;
	}
	free(moves.edits);
	return lost > 0 && removed > lost / MAX_COMPRESSION;
}

/* A cache that cannot be brought back is removed, since it may pass for one of the restored source.
 */
static void
leave_unkept(struct undoing *undoing)
{
	struct changes *edits = &undoing->editing.edits, possible = {0};
	struct fate *fates = xcalloc(edits->count + 1, sizeof(*fates));
	bool may_hold_lost = find_fates(undoing, fates);

	CHANGES_FOREACH (edit, edits) {
		const struct fate *fate = &fates[edit - edits->items];
		enum role role = node_role(undoing->editing.tree->state, edit->path);

		if (fate->is_lost)
			leave(undoing, edit, NOT_KEPT);
		if (fate->is_lost && node_is_file(edit->before) &&
		    (fate->is_moved || role == ROLE_CACHE))
			changes_add(&possible, &(struct change){edit->path, edit->before, NULL,
			                                        .is_mixed = false});
		else if (may_hold_lost && !edit->after && node_is_file(edit->before) &&
		         !fate->is_moved && role <= ROLE_BUILD)
			leave(undoing, edit, MAY_HOLD_LOST);
		else if (!fate->is_lost)
			changes_add(&possible, edit);
	}
	changes_free(edits);
	*edits = possible;
	free(fates);
}

/* The .git folder that holds a path, for free(3); or NULL. */
static char *
repository_of(const char *path)
{
	const char *git = starts_with(path, ".git/") ? path : strstr(path, "/.git/");

	return git ? xstrndup(path, strchr(git + 1, '/') - path) : NULL;
}

/* For a path that stays changed: blocks its repository, or the other files of its database. */
static void
block_companions(struct undoing *undoing, const char *path)
{
	char *repository = repository_of(path);
	int len = (int)strlen(path);

	if (repository) {
		strlist_adopt(&undoing->blocked, repository);
		return;
	}
	for (size_t i = 0; i < COUNT_OF(journal_suffixes) && !path[len]; i++)
		if (ends_with(path, journal_suffixes[i]))
			len -= (int)strlen(journal_suffixes[i]);
	if (path[len])
		strlist_adopt(&undoing->blocked, xstrndup(path, len));
	for (size_t i = 0; i < COUNT_OF(journal_suffixes); i++)
		if (strcmp(path + len, journal_suffixes[i]) != 0)
			strlist_adopt(&undoing->blocked,
			              xasprintf("%.*s%s", len, path, journal_suffixes[i]));
}

/*
 * Any mix of a repository's old and new files is sound, as long as no object is missing. So new
 * objects stay, which does no harm and needs no mention; and a repository that is new stays whole.
 */
static bool
is_untied(struct change *edit, void *context)
{
	struct undoing *undoing = context;
	char *repository = repository_of(edit->path);
	bool is_tied = strlist_has_sorted(&undoing->blocked, repository ?: edit->path);

	if (repository && node_find(undoing->before, repository))
		is_tied =
		    is_tied && !edit->after && strstr(edit->path + strlen(repository), "/objects/");
	else if (is_tied)
		leave(undoing, edit, TIED);
	free(repository);
	return !is_tied;
}

static void
leave_tied(struct undoing *undoing)
{
	CHANGES_FOREACH (change, &undoing->later)
		if (change_name(change) && !is_sqlite_table(change->path))
			block_companions(undoing, change->path);
	for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++)
		for (size_t i = 0; i < undoing->left[obstacle].count; i++)
			block_companions(undoing, undoing->left[obstacle].items[i]);
	strlist_sort(&undoing->blocked);
	changes_filter(&undoing->editing.edits, is_untied, undoing);
}

static void
leave_obstructed(struct undoing *undoing)
{
	struct changes possible = {0};

	CHANGES_FOREACH (edit, &undoing->editing.edits) {
		if (edit_has_room(&undoing->editing, edit))
			changes_add(&possible, edit);
		else
			leave(undoing, edit, CHANGED_SINCE);
	}
	changes_free(&undoing->editing.edits);
	undoing->editing.edits = possible;
}

/* Otherwise something may have been built from the undone files, and must look older than they. */
static bool
is_all_as_before(const struct undoing *undoing)
{
	struct node *state = undoing->editing.tree->state;

	for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++)
		if (undoing->left[obstacle].count > 0)
			return false;
	CHANGES_FOREACH (change, &undoing->later)
		if (node_role(state, change->path) != ROLE_GIT)
			return false;
	return true;
}

static void
list_held(struct call *call, const struct session *session, struct strlist *held)
{
	JSON_FOREACH (path, json_get(call->request, "open_files")) {
		char *relative = session_relative(session, json_string(path) ?: "");

		if (relative)
			strlist_adopt(held, relative);
	}
	session_list_mapped(session, call_descriptor(call, call->request, "maps"), false, held);
	strlist_sort(held);
}

static bool
take_back(struct call *call, struct session *session, struct undoing *undoing)
{
	struct editing *editing = &undoing->editing;
	struct span span;

	choose_edits(undoing);
	leave_unkept(undoing);
	leave_tied(undoing);
	leave_obstructed(undoing);
	list_held(call, session, &editing->held);
	editing->keeps_times = is_all_as_before(undoing);
	if (undoing->needs_rescue && rescue_replaced(editing, &session->rescued))
		json_put_string(&call->reply, "replaced_files", session->rescued);
	span_begin(&span, editing->tree);

	bool ok = edits_apply(editing, &call->why);

	/* The files have been changed, so a failure to look at them must not fail the undo. */
	if (ok)
		(void)session_end_span(session, &span, NULL, call);
	for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++)
		call_name_paths(call, editing->tree, explanations[obstacle],
		                &undoing->left[obstacle]);
	call_name_paths(call, editing->tree,
	                "not taken back, because they were changing, or cannot be written",
	                &editing->left);
	span_clear(&span);
	return ok;
}

static void
name_staying(struct call *call, const struct undoing *undoing)
{
	struct tree *tree = undoing->editing.tree;
	struct strlist paths = {0};

	CHANGES_FOREACH (change, &undoing->undone)
		if (change_name(change) &&
		    !tree_nodes_agree(change->path, tree, change->before, tree,
		                      node_find(tree->state, change->path)))
			strlist_add(&paths, change->path);
	call_name_paths(call, tree,
	                "these files stay changed, since only an undo with files (--files) takes "
	                "back its cells' files",
	                &paths);
	strlist_free(&paths);
}

enum error_code
op_undo(struct call *call)
{
	struct session *session = session_of(call, "id");
	int64_t since = call_integer(call, "since");
	struct undoing undoing = {0};
	bool ok = true;

	if (!session || !session_refresh(session, NULL, &call->why))
		return ERROR_STORAGE_FAILED;
	undoing.editing =
	    (struct editing){.tree = session->workspace, .source = session->workspace};
	gather(&undoing, session, since);
	if (call_flag(call, "files"))
		ok = take_back(call, session, &undoing);
	else
		name_staying(call, &undoing);
	for (struct record *next, *record = TAILQ_FIRST(&session->records); ok && record;
	     record = next) {
		next = TAILQ_NEXT(record, entry);
		if (is_undone(record, since))
			session_drop_record(session, record);
	}
	editing_free(&undoing.editing);
	changes_free(&undoing.undone);
	changes_free(&undoing.later);
	for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++)
		strlist_free(&undoing.left[obstacle]);
	strlist_free(&undoing.blocked);
	return ok ? ERROR_NONE : ERROR_STORAGE_FAILED;
}
