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
source_hold_still(void)
{
	is_held = true;
}

double
source_cache_seconds(void)
{
	return library.path ? 0 : 1;
}

static void
list(struct database *db, struct inquiry *inquiry)
{
	for (sqlite3_stmt *row = database_row(
	         db, "SELECT id FROM documents WHERE +uri GLOB ? ORDER BY id", "t", filter);
	     row; row = database_next(db, row))
		strlist_add(&inquiry->ids, database_text(row, 0));
}

static void
examine(struct database *db, struct inquiry *inquiry)
{
	sqlite3_stmt *row = database_row(
	    db,
	    "SELECT number, added, length(data), files.rowid FROM documents"
	    " JOIN files ON document = number WHERE id = ? AND kind = ? AND +uri GLOB ?",
	    "tit", inquiry->id, (int64_t)inquiry->file, filter);

	if (!row) {
		inquiry->error = ENOENT;
		return;
	}
	inquiry->version = sqlite3_column_int64(row, 0);
	inquiry->time = sqlite3_column_int64(row, 1);
	inquiry->size = sqlite3_column_int64(row, 2);
	if (inquiry->kind == INQUIRY_READ && inquiry->size > 0 &&
	    (row = database_row(db, "SELECT data FROM files WHERE rowid = ?", "i",
	                        (int64_t)sqlite3_column_int64(row, 3))))
		buf_add(&inquiry->data, sqlite3_column_blob(row, 0), inquiry->size);
}

static void
ask_library(struct inquiry *inquiry)
{
	struct database *db = &library.db;

	if (has_begun || library_begin_reading(&library)) {
		(inquiry->kind == INQUIRY_LIST ? list : examine)(db, inquiry);
		has_begun = is_held;
		if (!is_held)
			database_commit(db);
	} else if (inquiry->kind != INQUIRY_LIST) {
		inquiry->error = ENOENT;
	}
	if (db->fault) {
		inquiry->error = EIO;
		buf_add(&inquiry->why, db->why.data, db->why.len);
	}
	inquiry->done(inquiry);
}

void
source_ask(struct inquiry *inquiry)
{
	(library.path ? ask_library : client_ask)(inquiry);
}

void
inquiry_free(struct inquiry *inquiry)
{
	client_abandon(inquiry);
	free(inquiry->id);
	buf_free(&inquiry->why);
	strlist_free(&inquiry->ids);
	buf_free(&inquiry->data);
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
