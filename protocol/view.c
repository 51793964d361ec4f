#include "protocol/view.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/nofollow.h"
#include "common/path.h"

void
view_add(struct view *view, enum view_kind kind, const char *path, const char *source)
{
	view->entries = xgrow(view->entries, view->count, sizeof(*view->entries));
	view->entries[view->count++] =
	    (struct view_entry){kind, xstrdup(path), xstrdup(source ?: path), NULL};
}

bool
view_hides(const struct view_entry *entry)
{
	return entry->kind >= VIEW_BLANK;
}

const char *
view_cover(enum view_kind kind, mode_t mode)
{
	return S_ISDIR(mode) ? NO_FOLDER : kind == VIEW_BLANK ? BLANK_FILE : NO_FILE;
}

static int
compare(const void *left, const void *right)
{
	const struct view_entry *a = left, *b = right;

	return path_compare(a->path, b->path) ?: (int)b->kind - (int)a->kind;
}

static bool
is_in_place(const struct view_entry *entry)
{
	return strcmp(entry->path, entry->source) == 0;
}

static bool
is_in_writable_folder(const struct view_entry *entry)
{
	return entry->within && entry->within->kind == VIEW_WRITABLE && is_in_place(entry->within);
}

bool
view_restricts(const struct view_entry *entry)
{
	return view_hides(entry) ||
	       ((entry->kind == VIEW_GUARDED || entry->kind == VIEW_READ_ONLY) &&
	        is_in_writable_folder(entry) && is_in_place(entry));
}

bool
view_pins_parents(const struct view_entry *entry)
{
	return is_in_writable_folder(entry) && entry->kind != VIEW_SECRET;
}

static bool
has_effect(const struct view_entry *entry)
{
	const struct view_entry *above = entry->within;
	bool only_restricts = view_hides(entry) || entry->kind == VIEW_GUARDED;

	if (!above)
		return !only_restricts;
	if (strcmp(above->path, entry->path) == 0 || above->kind == VIEW_LINK)
		return false;
	/* Inside a folder mounted from elsewhere, a path shows nothing of the host's. */
	if (!is_in_place(above))
		return !only_restricts;
	if (entry->kind == VIEW_WRITABLE)
		return above->kind != VIEW_WRITABLE || !is_in_place(entry);
	if (view_hides(above) || entry->kind == VIEW_LINK || entry->kind == VIEW_SHOWN)
		return false;
	return view_hides(entry) || entry->kind == VIEW_DEVICE || above->kind == VIEW_WRITABLE;
}

/* A writable folder that is itself guarded must still be visible. */
static bool
is_also_shown(const struct view *view, size_t index)
{
	for (size_t i = index + 1;
	     i < view->count && strcmp(view->entries[i].path, view->entries[index].path) == 0; i++)
		if (view->entries[i].kind == VIEW_WRITABLE || view->entries[i].kind == VIEW_SHOWN)
			return true;
	return false;
}

void
view_simplify(struct view *view)
{
	const struct view_entry *above = NULL;
	/* The last path that needed no cover, since nothing above it is shown. */
	char *hidden = NULL;
	size_t kept = 0;

	if (view->count > 0)
		qsort(view->entries, view->count, sizeof(*view->entries), compare);
	for (size_t i = 0; i < view->count; i++) {
		struct view_entry entry = view->entries[i];

		while (above && !path_is_within(entry.path, above->path))
			above = above->within;
		entry.within = above;
		if (entry.kind == VIEW_GUARDED && is_also_shown(view, i))
			entry.kind = VIEW_READ_ONLY;
		bool is_in_hidden = !above && hidden && path_is_within(entry.path, hidden);

		if (!above && !is_in_hidden && view_hides(&entry))
			replace_string(&hidden, xstrdup(entry.path));
		if (has_effect(&entry) && !(is_in_hidden && entry.kind == VIEW_SHOWN)) {
			view->entries[kept] = entry;
			above = &view->entries[kept++];
		} else {
			free(entry.path);
			free(entry.source);
		}
	}
	free(hidden);
	view->count = kept;
}

const struct view_entry *
view_find(const struct view *view, const char *path)
{
	for (size_t i = view->count; i-- > 0;)
		if (path_is_within(path, view->entries[i].path))
			return &view->entries[i];
	return NULL;
}

/* Each entry is two strings: a digit for its kind with its path, and its source if that differs. */
void
view_to_strings(const struct view *view, struct strlist *strings)
{
	for (size_t i = 0; i < view->count; i++) {
		const struct view_entry *entry = &view->entries[i];

		strlist_adopt(strings, xasprintf("%c%s", '0' + entry->kind, entry->path));
		strlist_add(strings, is_in_place(entry) ? "" : entry->source);
	}
}

bool
view_from_strings(const struct strlist *strings, struct view *view)
{
	for (size_t i = 0; i + 1 < strings->count; i += 2) {
		const char *first = strings->items[i], *source = strings->items[i + 1];
		unsigned kind = (unsigned)(first[0] - '0');

		if (kind >= VIEW_KINDS || first[1] != '/')
			return false;
		view_add(view, kind, first + 1, *source ? source : NULL);
	}
	return strings->count % 2 == 0;
}

void
view_free(struct view *view)
{
	for (size_t i = 0; i < view->count; i++) {
		free(view->entries[i].path);
		free(view->entries[i].source);
	}
	free(view->entries);
	*view = (struct view){0};
}

int
view_open(const char *path)
{
	return nofollow_open(path, O_PATH | O_NOFOLLOW);
}
