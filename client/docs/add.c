#include "client/docs/add.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "client/console.h"
#include "client/docs/library.h"
#include "common/alloc.h"
#include "common/utf8.h"
#include "protocol/json_write.h"
#include "protocol/secrets.h"

/* A batch is one transaction, and one step of the progress that is shown. */
#define BATCH_FILES 200
#define BATCH_BYTES ((off_t)(8 * MIB))

struct file {
	char *path, *uri;
	off_t size;
	bool is_named; /* on the command line, and not found in a folder */
};

struct adding {
	const char *library, *title;
	struct file *files;
	size_t count, added;
	bool failed;
};

/* Takes over `uri`. */
static void
note_file(struct adding *adding, const char *path, char *uri, off_t size, bool is_named)
{
	if (!utf8_is_valid(path) || !utf8_is_valid(uri)) {
		adding->failed = !complain("cannot add %s: its name is not UTF-8", path);
		free(uri);
		return;
	}
	adding->files = xgrow(adding->files, adding->count, sizeof(struct file));
	adding->files[adding->count++] = (struct file){xstrdup(path), uri, size, is_named};
}

static int
by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void
note_entry(struct adding *adding, const FTSENT *entry, const char *folder, const char *base)
{
	const char *within = entry->fts_path + strlen(folder);

	within += strspn(within, "/");
	if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
		adding->failed =
		    !complain("cannot add %s: %s", entry->fts_path, strerror(entry->fts_errno));
	else if (entry->fts_info == FTS_SL || entry->fts_info == FTS_SLNONE)
		notify("skipped %s: it is a link", entry->fts_path);
	else if (entry->fts_info == FTS_F && is_secret_path(within))
		notify("skipped %s: its name is that of a secret", entry->fts_path);
	else if (entry->fts_info == FTS_F)
		note_file(adding, entry->fts_path,
		          xasprintf("%s%s%s", base, ends_with(base, "/") ? "" : "/", within),
		          entry->fts_statp->st_size, false);
}

static void
note_folder(struct adding *adding, char *folder, const char *base)
{
	FTS *walk =
	    fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);

	for (FTSENT *entry; walk && (errno = 0, entry = fts_read(walk));)
		if (entry->fts_level == FTS_ROOTLEVEL || entry->fts_name[0] != '.')
			note_entry(adding, entry, folder, base);
		else if (fts_set(walk, entry, FTS_SKIP) < 0)
			break;
	if (errno != 0)
		adding->failed = !complain("cannot add %s: %m", folder);
	if (walk)
		fts_close(walk);
}

static void
note_operand(struct adding *adding, char *path, const char *given_uri)
{
	char *uri = given_uri ? xstrdup(given_uri) : library_uri_of(path);
	struct stat status;

	if (stat(path, &status) < 0)
		adding->failed = !complain("cannot add %s: %m", path);
	else if (!S_ISDIR(status.st_mode))
		note_file(adding, path, xstrdup(uri), status.st_size, true);
	else if (adding->title)
		adding->failed = !complain("--title is for one file, and %s is a folder", path);
	else
		note_folder(adding, path, uri);
	free(uri);
}

static void
report(struct adding *adding, const struct file *file, const struct json *outcome)
{
	const char *refusal = json_string(json_get(outcome, "refusal"));
	struct buf line = {0};

	if (refusal && !file->is_named && json_bool(json_get(outcome, "binary"), false)) {
		notify("skipped %s: %s", file->path, refusal);
	} else if (refusal) {
		adding->failed = !complain("cannot add %s: %s", file->path, refusal);
	} else {
		buf_printf(&line, "%s  %s  ",
		           json_bool(json_get(outcome, "replaced"), false) ? "replaced" : "added",
		           json_string(json_get(outcome, "id")));
		utf8_add_escaped(&line, file->uri, strlen(file->uri));
		console_lines(OUT, STYLE_PLAIN, line.data, line.len);
		adding->added++;
	}
	buf_free(&line);
}

/* Returns the index of the next batch, or the end of the list if the library has failed. */
static size_t
add_batch(struct adding *adding, size_t first)
{
	char *progress = xasprintf("adding %zu of %zu", first + 1, adding->count);
	struct buf request = {0};
	size_t end = first;

	library_begin(&request, "add");
	json_open(&request, "files", '[');
	for (off_t bytes = 0; end < MIN(adding->count, first + BATCH_FILES) && bytes < BATCH_BYTES;
	     bytes += adding->files[end++].size) {
		json_open(&request, NULL, '{');
		json_put_string(&request, "path", adding->files[end].path);
		json_put_string(&request, "uri", adding->files[end].uri);
		json_put_string(&request, "title", adding->title);
		json_close(&request, '}');
	}
	json_close(&request, ']');
	console_progress(progress);
	struct json *answer = library_ask(adding->library, &request);

	console_progress(NULL);
	JSON_FOREACH (outcome, json_get(answer, "files"))
		report(adding, &adding->files[first++], outcome);
	adding->failed |= !answer;
	end = answer ? end : adding->count;
	json_free(answer);
	free(progress);
	return end;
}

bool
docs_add(const char *library, const struct options *options, char *const *paths)
{
	struct adding adding = {library, .title = options->flags[FLAG_TITLE]};

	for (; *paths; paths++)
		note_operand(&adding, *paths, options->flags[FLAG_URI]);
	for (size_t next = 0; next < adding.count;)
		next = add_batch(&adding, next);
	for (size_t i = 0; i < adding.count; i++) {
		free(adding.files[i].path);
		free(adding.files[i].uri);
	}
	free(adding.files);
	return !adding.failed && (adding.added > 0 || complain("there is no text file to add"));
}
