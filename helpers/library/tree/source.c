#include "helpers/library/tree/source.h"

#include <errno.h>
#include <stdlib.h>

#include "helpers/library/tree/client.h"

static struct library library;
static const char *filter;
static bool is_held, has_begun;

void
source_use_library(const char *path, const char *glob)
{
	library.path = path;
	filter = glob;
}

void
source_begin_snapshot(void)
{
	is_held = true;
}

double
source_cache_seconds(void)
{
	return library.path ? 0 : 1;
}

static void
list(struct database *db, struct query *query)
{
	for (sqlite3_stmt *row = database_row(
	         db, "SELECT id FROM documents WHERE +uri GLOB ? ORDER BY id", "t", filter);
	     row; row = database_next(db, row))
		strlist_add(&query->ids, database_text(row, 0));
}

static void
examine(struct database *db, struct query *query)
{
	sqlite3_stmt *row = database_row(
	    db,
	    "SELECT number, added, length(data), files.rowid FROM documents"
	    " JOIN files ON document = number WHERE id = ? AND kind = ? AND +uri GLOB ?",
	    "tit", query->id, (int64_t)query->file, filter);

	if (!row) {
		query->error = ENOENT;
		return;
	}
	query->version = sqlite3_column_int64(row, 0);
	query->time = sqlite3_column_int64(row, 1);
	query->size = sqlite3_column_int64(row, 2);
	if (query->kind == QUERY_READ && query->size > 0 &&
	    (row = database_row(db, "SELECT data FROM files WHERE rowid = ?", "i",
	                        (int64_t)sqlite3_column_int64(row, 3))))
		buf_add(&query->data, sqlite3_column_blob(row, 0), query->size);
}

static void
ask_library(struct query *query)
{
	struct database *db = &library.db;

	if (has_begun || library_begin_reading(&library)) {
		(query->kind == QUERY_LIST ? list : examine)(db, query);
		has_begun = is_held;
		if (!is_held)
			database_commit(db);
	} else if (query->kind != QUERY_LIST) {
		query->error = ENOENT;
	}
	if (db->fault) {
		query->error = EIO;
		buf_add(&query->why, db->why.data, db->why.len);
	}
	query->done(query);
}

void
source_ask(struct query *query)
{
	(library.path ? ask_library : client_ask)(query);
}

void
query_free(struct query *query)
{
	client_cancel(query);
	free(query->id);
	buf_free(&query->why);
	strlist_free(&query->ids);
	buf_free(&query->data);
}

bool
source_wait(int fd)
{
	return client_wait(fd);
}

void
source_close(void)
{
	database_close(&library.db);
}
