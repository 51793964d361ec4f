#include "client/changed.h"

#include <inttypes.h>
#include <string.h>

#include "client/response.h"
#include "common/alloc.h"
#include "common/strlist.h"
#include "common/utf8.h"

/* A list of one kind of change ends with the name that takes it past this. */
#define LIST_BYTES 160
#define MAX_NAME_BYTES 100

/* A list that is too long counts the files of such folders, at ever smaller depths. */
#define LEAST_COUNTED_FILES 4
#define MAX_COUNTED_DEPTH 4

#define MAX_TALLIES 4
#define MAX_MARKED_FOLDERS 16

static const char *const kinds[] = {"added", "modified", "deleted"};

static const char *const generated_names[] = {
    ".git",          "__pycache__", ".cache",      ".pytest_cache",
    ".mypy_cache",   ".ruff_cache", ".hypothesis", "node_modules",
    ".venv",         ".tox",        ".nox",        ".ipynb_checkpoints",
    "site-packages", NULL};

/* What follows the name of a folder that is an environment or a cache, whatever it is called. */
static const char *const marks[] = {"/pyvenv.cfg", "/CACHEDIR.TAG", "/conda-meta/",
                                    "/lib/python3."};

struct sorting {
	struct strlist marked; /* folders, each with its slash */
	struct strlist sources[COUNT_OF(kinds)];
	struct strlist folders; /* of generated files */
	size_t tallies[MAX_TALLIES];
	size_t tallied_kinds[MAX_TALLIES]; /* past the end of `kinds` for a mix */
	int64_t others;
};

static void
find_marked(struct strlist *marked, const char *path)
{
	for (size_t i = 0; i < COUNT_OF(marks) && marked->count < MAX_MARKED_FOLDERS; i++) {
		const char *mark = strstr(path, marks[i]);
		char *folder = mark ? xstrndup(path, mark + 1 - path) : NULL;

		if (folder && !strlist_contains(marked, folder))
			strlist_add(marked, folder);
		free(folder);
	}
}

/* The outermost generated folder on the path, with a slash; or NULL. For free(3). */
static char *
generated_folder(const struct strlist *marked, const char *path)
{
	for (const char *name = path, *slash; (slash = strchr(name, '/')); name = slash + 1) {
		char *folder = xstrndup(path, slash + 1 - path),
		     *own = xstrndup(name, slash - name);

		/* By its bare name, so that all the __pycache__ folders count as one. */
		if (equals_any(own, generated_names))
			replace_string(&folder, xasprintf("%s/", own));
		else if (!strlist_contains(marked, folder))
			replace_string(&folder, NULL);
		free(own);
		if (folder)
			return folder;
	}
	return NULL;
}

static void
tally(struct sorting *sorting, const char *folder, size_t kind)
{
	size_t i = 0;

	while (i < sorting->folders.count && strcmp(sorting->folders.items[i], folder) != 0)
		i++;
	if (i == MAX_TALLIES) {
		sorting->others++;
		return;
	}
	if (i == sorting->folders.count)
		strlist_add(&sorting->folders, folder);
	sorting->tallied_kinds[i] = sorting->tallies[i]++ == 0 || sorting->tallied_kinds[i] == kind
	                                ? kind
	                                : COUNT_OF(kinds);
}

static void
sort_change(struct sorting *sorting, const struct json *change)
{
	const char *path = text_of(change, "path");
	char *folder = generated_folder(&sorting->marked, path);
	size_t kind = 0;

	while (kind < COUNT_OF(kinds) && !json_equals(json_get(change, "change"), kinds[kind]))
		kind++;
	if (folder)
		tally(sorting, folder, kind);
	else if (kind < COUNT_OF(kinds))
		strlist_add(&sorting->sources[kind], path);
	else
		sorting->others++;
	free(folder);
}

/* A long name keeps its end, which says most. */
static void
add_name(struct buf *out, const char *name, size_t len)
{
	struct buf escaped = {0};

	utf8_add_escaped(&escaped, name, len);

	const char *whole = buf_string(&escaped);
	size_t start = escaped.len - MIN(escaped.len, MAX_NAME_BYTES);

	while ((whole[start] & 0xc0) == 0x80)
		start++;
	buf_printf(out, "%s%s", start > 0 ? "..." : "", whole + start);
	buf_free(&escaped);
}

/* The length of the path's first `depth` folders; or 0 if it has fewer. */
static size_t
folder_length(const char *path, size_t depth)
{
	const char *end = path;

	while (depth-- > 0)
		if (!(end = strchr(end, '/')) || !*++end)
			return 0;
	return end - path;
}

/* The paths are sorted. A depth of 0 counts no folder. Returns whether all are accounted for. */
static bool
add_list_at_depth(struct buf *out, const struct strlist *paths, size_t depth)
{
	size_t start = out->len, done = 0;

	while (done < paths->count && out->len - start < LIST_BYTES) {
		const char *path = paths->items[done];
		size_t len = folder_length(path, depth), count = 1;

		while (len > 0 && done + count < paths->count &&
		       strncmp(paths->items[done + count], path, len) == 0)
			count++;
		buf_add_string(out, done > 0 ? ", " : "");
		if (count >= LEAST_COUNTED_FILES) {
			buf_printf(out, "%zu files in ", count);
			add_name(out, path, len);
			done += count;
		} else {
			add_name(out, path, strlen(path));
			done++;
		}
	}
	if (done < paths->count)
		buf_printf(out, " and %zu more", paths->count - done);
	return done == paths->count;
}

static void
add_list(struct buf *out, const struct strlist *paths)
{
	size_t start = out->len;
	bool is_whole = add_list_at_depth(out, paths, 0);

	for (size_t depth = MAX_COUNTED_DEPTH; !is_whole && depth > 0; depth--) {
		buf_truncate(out, start);
		is_whole = add_list_at_depth(out, paths, depth);
	}
}

static void
add_counts(struct buf *out, const struct sorting *sorting)
{
	const char *before = out->len > 0 ? "; also " : "";

	for (size_t i = 0; i < sorting->folders.count; i++, before = ", ") {
		size_t kind = sorting->tallied_kinds[i];

		buf_printf(out, "%s%s %zu in ", before,
		           kind < COUNT_OF(kinds) ? kinds[kind] : "changed", sorting->tallies[i]);
		add_name(out, sorting->folders.items[i], strlen(sorting->folders.items[i]));
	}
	if (sorting->others > 0)
		buf_printf(out, "%s%" PRId64 " more", *before ? before : "changed ",
		           sorting->others);
}

char *
changed_describe(const struct json *response)
{
	const struct json *changed = json_get(response, "changed");
	int64_t omitted = json_integer(json_get(response, "changed_omitted"), 0);
	struct sorting sorting = {.others = MIN(MAX(omitted, 0), INT32_MAX)};
	struct buf text = {0};

	JSON_FOREACH (change, changed)
		find_marked(&sorting.marked, text_of(change, "path"));
	JSON_FOREACH (change, changed)
		sort_change(&sorting, change);
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
		if (sorting.sources[kind].count > 0) {
			buf_printf(&text, "%s%s ", text.len > 0 ? "; " : "", kinds[kind]);
			add_list(&text, &sorting.sources[kind]);
		}
		strlist_free(&sorting.sources[kind]);
	}
	add_counts(&text, &sorting);

	char *line = text.len > 0 ? xasprintf("files: %s", buf_string(&text)) : NULL;

	strlist_free(&sorting.marked);
	strlist_free(&sorting.folders);
	buf_free(&text);
	return line;
}
