/* Ranks chunks by BM25, and widens each hit to as much of its section as fits. */
#include <string.h>

#include "common/alloc.h"
#include "helpers/library/ops.h"
#include "helpers/library/render.h"
#include "helpers/library/terms.h"
#include "protocol/json_write.h"

#define MAX_HITS 500
#define HIT_BYTES 8000

/* The columns of the ranking. */
enum {
	DOCUMENT,
	POSITION,
	SECTION,
	SIZE,
	ID,
	URI,
	TITLE,
	SCORE
};

/* Chunks of one document, by their positions. */
struct span {
	int64_t document, first, last;
};

struct search {
	struct database *db;
	struct span spans[MAX_HITS]; /* of the hits so far, which never overlap */
	size_t count;
};

static bool
is_shown(const struct search *search, int64_t document, int64_t position)
{
	for (const struct span *span = search->spans; span < search->spans + search->count; span++)
		if (span->document == document && span->first <= position && position <= span->last)
			return true;
	return false;
}

/* Whether a chunk can join a hit. If so, its size is taken from *room. */
static bool
take(struct search *search, sqlite3_stmt *hit, int64_t position, int64_t *room)
{
	int64_t document = sqlite3_column_int64(hit, DOCUMENT);
	sqlite3_stmt *row = database_row(search->db,
	                                 "SELECT size FROM chunks WHERE document = ? AND position "
	                                 "= ? AND section = ? AND size <= ?",
	                                 "iiii", document, position,
	                                 (int64_t)sqlite3_column_int64(hit, SECTION), *room);

	if (!row || is_shown(search, document, position))
		return false;
	*room -= sqlite3_column_int64(row, 0);
	return true;
}

static struct span
widen(struct search *search, sqlite3_stmt *hit)
{
	int64_t position = sqlite3_column_int64(hit, POSITION);
	int64_t room = HIT_BYTES - sqlite3_column_int64(hit, SIZE);
	struct span span = {sqlite3_column_int64(hit, DOCUMENT), position, position};

	for (bool before = true, after = true; before || after;) {
		span.first -= before = before && take(search, hit, span.first - 1, &room);
		span.last += after = after && take(search, hit, span.last + 1, &room);
	}
	return span;
}

static void
put_span(struct database *db, const struct span *span, struct buf *out)
{
	struct buf text = {0}, labels = {0};
	int64_t first_item = -1;

	for (sqlite3_stmt *row =
	         database_row(db,
	                      "SELECT first_item, labels, text FROM chunks CROSS JOIN texts ON "
	                      "texts.rowid = number"
	                      " WHERE document = ? AND position BETWEEN ? AND ? ORDER BY position",
	                      "iii", span->document, span->first, span->last);
	     row; row = database_next(db, row)) {
		if (first_item < 0)
			first_item = sqlite3_column_int64(row, 0);
		/* An item that was cut is in both chunks. */
		buf_truncate(&labels,
		             MIN(labels.len, (size_t)(sqlite3_column_int64(row, 0) - first_item)));
		buf_add_string(&labels, database_text(row, 1));
		terms_gather(database_text(row, 2), &text);
	}
	while (text.len > 0 && text.data[text.len - 1] == '\n')
		buf_truncate(&text, text.len - 1);
	json_put_string(out, "content", buf_string(&text));
	json_open(out, "doc_item_refs", '[');
	for (size_t i = 0; i < labels.len; i++)
		render_item_ref(out, NULL, first_item + i);
	json_close(out, ']');
	json_open(out, "labels", '[');
	for (size_t i = 0; i < labels.len; i++)
		json_put_string(out, NULL, label_name(labels.data[i]));
	json_close(out, ']');
	buf_free(&text);
	buf_free(&labels);
}

static void
put_hit(struct search *search, sqlite3_stmt *hit, struct buf *out)
{
	struct span span = widen(search, hit);
	char *score = xasprintf("%.6e", sqlite3_column_double(hit, SCORE));

	search->spans[search->count++] = span;
	json_open(out, NULL, '{');
	put_span(search->db, &span, out);
	json_put_raw(out, "score", score, strlen(score));
	json_put_string(out, "document_id", database_text(hit, ID));
	json_put_string(out, "document_title", database_text(hit, TITLE));
	json_put_string(out, "document_uri", database_text(hit, URI));
	render_chunk_id(out, "chunk_id", database_text(hit, ID),
	                sqlite3_column_int64(hit, POSITION));
	json_close(out, '}');
	free(score);
}

static void
rank(struct database *db, const char *terms, const char *filter, size_t limit, struct buf *out)
{
	struct search search = {db, .count = 0};

	for (sqlite3_stmt *hit = database_row(db,
	                                      "SELECT document, position, section, size, id, uri, "
	                                      "documents.title, -rank FROM texts"
	                                      " CROSS JOIN chunks ON chunks.number = texts.rowid"
	                                      " CROSS JOIN documents ON documents.number = document"
	                                      " WHERE texts MATCH ? AND uri GLOB ? ORDER BY rank",
	                                      "tt", terms, filter);
	     hit && search.count < limit; hit = database_next(db, hit))
		if (!is_shown(&search, sqlite3_column_int64(hit, DOCUMENT),
		              sqlite3_column_int64(hit, POSITION)))
			put_hit(&search, hit, out);
}

enum error_code
op_search(struct oneshot *call)
{
	struct library *library = call->context;
	const struct json *query = json_get(call->request, "query");
	int64_t limit = json_integer(json_get(call->request, "limit"), -1);
	struct buf terms = {0};

	if (limit < 0)
		return oneshot_refuse(call, ERROR_BAD_REQUEST, "\"limit\" must be a whole number");
	terms_query(json_string(query), json_length(query), &terms);
	json_open(&call->reply, "result", '[');
	if (terms.len > 0 && library_begin_reading(library))
		rank(&library->db, buf_string(&terms), oneshot_string(call, "filter"),
		     MIN(limit, MAX_HITS), &call->reply);
	json_close(&call->reply, ']');

	enum error_code code = op_finish(call);

	buf_free(&terms);
	return code;
}
