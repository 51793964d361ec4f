#include "helpers/library/library.h"

#include <errno.h>
#include <unistd.h>

#define APPLICATION_ID 0x436c724c /* "ClrL" */

const char *const document_file_names[DOCUMENT_FILES] = {"metadata.json", "content.txt",
                                                         "items.jsonl", "toc.json"};

/* Existing libraries were made by these migrations, so only ever append to the list. */
static const char *const migrations[] = {
    "CREATE TABLE documents (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,"
    "  uri TEXT NOT NULL UNIQUE, title TEXT NOT NULL, added INTEGER NOT NULL);"
    "CREATE TABLE files (document INTEGER NOT NULL, kind INTEGER NOT NULL, data BLOB NOT NULL,"
    "  UNIQUE (document, kind));"
    "CREATE TABLE chunks (number INTEGER PRIMARY KEY, document INTEGER NOT NULL,"
    "  position INTEGER NOT NULL, section INTEGER NOT NULL, size INTEGER NOT NULL,"
    "  first_item INTEGER NOT NULL, labels TEXT NOT NULL, UNIQUE (document, position));"
    "CREATE VIRTUAL TABLE texts USING fts5 (text, title,"
    "  tokenize = 'porter unicode61 remove_diacritics 2');"

    "CREATE TRIGGER document_removed AFTER DELETE ON documents BEGIN"
    "  DELETE FROM files WHERE document = old.number;"
    "  DELETE FROM chunks WHERE document = old.number; END;"
    "CREATE TRIGGER chunk_removed AFTER DELETE ON chunks BEGIN"
    "  DELETE FROM texts WHERE rowid = old.number; END;",
};

static const struct database_format format = {"a Cellar library", APPLICATION_ID, migrations,
                                              COUNT_OF(migrations)};

static bool
connect_to(struct library *library)
{
	return library->db.handle || database_open(&library->db, library->path, &format);
}

bool
library_begin_reading(struct library *library)
{
	database_reset(&library->db);
	if (!library->db.handle && access(library->path, F_OK) < 0 && errno == ENOENT)
		return false;
	return connect_to(library) && database_begin_reading(&library->db);
}

bool
library_begin_writing(struct library *library)
{
	database_reset(&library->db);
	return connect_to(library) && database_begin_writing(&library->db);
}
