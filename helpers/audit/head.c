#include "helpers/audit/head.h"

#include <stdio.h>
#include <string.h>

#define APPLICATION_ID 0x436c7241 /* "ClrA" */

/* Existing databases were made by these migrations, so only ever append to the list. */
static const char *const migrations[] = {
    "CREATE TABLE head (id INTEGER PRIMARY KEY CHECK (id = 1), file TEXT NOT NULL,"
    "  line INTEGER NOT NULL, start INTEGER NOT NULL, hash TEXT NOT NULL);",
};

static const struct database_format format = {"the head of a Cellar audit log", APPLICATION_ID,
                                              migrations, COUNT_OF(migrations)};

struct mark
mark_origin(void)
{
	struct mark mark = {0};

	memset(mark.hash, '0', HASH_DIGITS);
	return mark;
}

bool
head_open(struct database *db, const char *path)
{
	return db->handle || database_open(db, path, &format);
}

bool
head_open_to_read(struct database *db, const char *path)
{
	return database_open_to_read(db, path, &format);
}

bool
head_read(struct database *db, struct mark *head, bool *exists)
{
	database_begin_reading(db);

	sqlite3_stmt *row = database_row(db, "SELECT file, line, start, hash FROM head", "");

	*exists = row != NULL;
	if (row) {
		snprintf(head->file, sizeof(head->file), "%s", database_text(row, 0));
		head->line = sqlite3_column_int64(row, 1);
		head->offset = sqlite3_column_int64(row, 2);
		snprintf(head->hash, sizeof(head->hash), "%s", database_text(row, 3));
	}
	return database_commit(db);
}

bool
head_write(struct database *db, const struct mark *head)
{
	database_begin_writing(db);
	database_run(db, "REPLACE INTO head VALUES (1, ?, ?, ?, ?)", "tiit", head->file, head->line,
	             head->offset, head->hash);
	return database_commit(db);
}
