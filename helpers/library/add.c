/* Adds files to the library. A file that is refused does not stop the others. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/random.h"
#include "helpers/library/decode.h"
#include "helpers/library/markdown.h"
#include "helpers/library/ops.h"
#include "helpers/library/render.h"
#include "helpers/library/terms.h"
#include "protocol/documents.h"
#include "protocol/json_write.h"

#define MAX_FILE_BYTES (64 * MIB)
#define MAX_TITLE_BYTES 1000
#define ID_LENGTH 16

struct document {
	const char *path, *uri;
	char id[ID_LENGTH + 1];
	struct buf title, files[DOCUMENT_FILES];
	struct outline outline;
	bool is_binary, replaces;
};

static bool
read_bytes(const char *path, struct buf *bytes, struct buf *why)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status = {0};
	bool ok = (fd >= 0 && fstat(fd, &status) == 0) || fail(why, "%m");

	if (ok && !S_ISREG(status.st_mode))
		ok = fail(why, "it is not a regular file");
	else if (ok && !file_read_fd(fd, MAX_FILE_BYTES, bytes))
		ok = errno == EFBIG
		         ? fail(why, "it is over the limit of %zu MiB", MAX_FILE_BYTES / MIB)
		         : fail(why, "%m");
	fd_close(&fd);
	return ok;
}

static bool
is_markdown(const char *path)
{
	static const char *const endings[] = {".md", ".markdown", ".mdown", ".mdx", ".qmd", ".rmd"};
	const char *ending = strrchr(path, '.');

	for (size_t i = 0; ending && i < COUNT_OF(endings); i++)
		if (strcasecmp(ending, endings[i]) == 0)
			return true;
	return false;
}

static bool
read_document(struct document *document, struct buf *why)
{
	struct buf bytes = {0}, *text = &document->files[FILE_CONTENT];
	bool ok = read_bytes(document->path, &bytes, why);

	document->is_binary = ok && !decode_text(buf_string(&bytes), bytes.len, text);
	buf_free(&bytes);
	if (document->is_binary)
		return fail(why, "it is binary, or not in UTF-8, UTF-16 or Windows-1252");
	if (!ok)
		return false;
	const char *string = buf_string(text);

	if (!(is_markdown(document->path)
	          ? markdown_outline(string, text->len, &document->outline)
	          : outline_add_plain(&document->outline, string, text->len)))
		return fail(why, "it has over %d items, or its links and tables triple its size",
		            MAX_ITEMS);
	outline_make_chunks(&document->outline);
	return true;
}

static void
find_title(struct document *document)
{
	const struct outline *outline = &document->outline;

	for (size_t i = 0; i < outline->item_count; i++) {
		const struct item *item = &outline->items[i];

		if (item->label == LABEL_HEADING && item->end - item->start <= MAX_TITLE_BYTES) {
			buf_add(&document->title, outline->body.data + item->start,
			        item->end - item->start);
			return;
		}
	}
	buf_add_string(&document->title, basename(document->path));
}

static void
render_files(struct document *document)
{
	struct buf *metadata = &document->files[FILE_METADATA];

	json_open(metadata, NULL, '{');
	json_put_string(metadata, "id", document->id);
	json_put_string(metadata, "title", buf_string(&document->title));
	json_put_string(metadata, "uri", document->uri);
	buf_add_string(metadata, "}\n");
	render_items(&document->outline, document->id, &document->files[FILE_ITEMS]);
	render_toc(&document->outline, &document->files[FILE_TOC]);
}

static void
store_chunk(struct database *db, struct document *document, int64_t number, size_t position)
{
	const struct outline *outline = &document->outline;
	const struct chunk *chunk = &outline->chunks[position];
	struct buf labels = {0}, text = {0}, title = {0};

	for (size_t i = chunk->first_item; i <= chunk->last_item; i++)
		buf_add_char(&labels, (char)outline->items[i].label);
	terms_spread(outline->body.data + chunk->start, chunk->end - chunk->start, &text);
	if (position == 0)
		terms_spread(document->title.data, document->title.len, &title);
	database_run(db, "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?)", "iiiiit", number,
	             (int64_t)position, (int64_t)chunk->section,
	             (int64_t)(chunk->end - chunk->start), (int64_t)chunk->first_item,
	             buf_string(&labels));
	database_run(db, "INSERT INTO texts (rowid, text, title) VALUES (?, ?, ?)", "itt",
	             (int64_t)sqlite3_last_insert_rowid(db->handle), buf_string(&text),
	             buf_string(&title));
	buf_free(&labels);
	buf_free(&text);
	buf_free(&title);
}

/* A document that replaces another keeps the old id, and gets a new number. */
static void
store(struct database *db, struct document *document)
{
	sqlite3_stmt *old =
	    database_row(db, "SELECT id FROM documents WHERE uri = ?", "t", document->uri);

	document->replaces = old;
	if (old) {
		strncpy(document->id, database_text(old, 0), ID_LENGTH);
		sqlite3_reset(old);
		database_run(db, "DELETE FROM documents WHERE uri = ?", "t", document->uri);
	} else {
		random_hex(document->id, sizeof(document->id));
	}
	render_files(document);
	database_run(db, "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?)", "ttti", document->id,
	             document->uri, buf_string(&document->title), (int64_t)time(NULL));

	int64_t number = sqlite3_last_insert_rowid(db->handle);

	for (int64_t kind = 0; kind < DOCUMENT_FILES; kind++)
		database_run(db, "INSERT INTO files VALUES (?, ?, ?)", "iib", number, kind,
		             buf_string(&document->files[kind]), document->files[kind].len);
	for (size_t i = 0; i < document->outline.chunk_count; i++)
		store_chunk(db, document, number, i);
}

static bool
check_names(const struct json *file, struct buf *why)
{
	if (!json_string(json_get(file, "path")) || json_length(json_get(file, "uri")) == 0)
		return fail(why, "it needs a path and a URI");
	if (json_length(json_get(file, "uri")) > MAX_URI_BYTES)
		return fail(why, "its URI is over the limit of %d bytes", MAX_URI_BYTES);
	return json_length(json_get(file, "title")) <= MAX_TITLE_BYTES ||
	       fail(why, "its title is over the limit of %d bytes", MAX_TITLE_BYTES);
}

static void
add(struct database *db, const struct json *file, struct buf *reply)
{
	struct document document = {.path = json_string(json_get(file, "path")),
	                            .uri = json_string(json_get(file, "uri"))};
	const char *title = json_string(json_get(file, "title"));
	struct buf why = {0};

	json_open(reply, NULL, '{');
	if (check_names(file, &why) && read_document(&document, &why)) {
		if (title)
			buf_add_string(&document.title, title);
		else
			find_title(&document);
		store(db, &document);
		json_put_string(reply, "id", document.id);
		json_put_bool(reply, "replaced", document.replaces);
	} else {
		json_put_string(reply, "refusal", buf_string(&why));
		json_put_bool(reply, "binary", document.is_binary);
	}
	json_close(reply, '}');
	for (size_t i = 0; i < DOCUMENT_FILES; i++)
		buf_free(&document.files[i]);
	buf_free(&document.title);
	outline_free(&document.outline);
	buf_free(&why);
}

enum error_code
op_add(struct oneshot *call)
{
	struct library *library = call->context;

	library_begin_writing(library);
	json_open(&call->reply, "files", '[');
	JSON_FOREACH (file, json_get(call->request, "files"))
		if (!library->db.fault)
			add(&library->db, file, &call->reply);
	json_close(&call->reply, ']');
	return op_finish(call);
}
