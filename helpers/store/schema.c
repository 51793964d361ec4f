#include "helpers/store/schema.h"

#define APPLICATION_ID 0x436c7253 /* "ClrS" */

/* Existing stores were made by these scripts, so add to the end and never change a script. */
static const char *const migrations[] = {
    "CREATE TABLE instances (key TEXT PRIMARY KEY, provider TEXT NOT NULL,"
    "  sandbox_id TEXT NOT NULL, thread_id TEXT NOT NULL, updated_at REAL NOT NULL,"
    "  snapshot_id TEXT, run_id TEXT) WITHOUT ROWID;"

    "CREATE TABLE sessions (name TEXT PRIMARY KEY, options TEXT NOT NULL,"
    "  temporary INTEGER NOT NULL, epoch INTEGER NOT NULL, generation INTEGER NOT NULL,"
    "  head TEXT) WITHOUT ROWID;"

    "CREATE TABLE checkpoints (position INTEGER PRIMARY KEY, session TEXT NOT NULL,"
    "  checkpoint TEXT NOT NULL, parent TEXT, created REAL NOT NULL, root BLOB NOT NULL,"
    "  blob INTEGER NOT NULL, set_aside TEXT, UNIQUE (session, checkpoint));"

    "CREATE TABLE blobs (id INTEGER PRIMARY KEY AUTOINCREMENT, hash BLOB NOT NULL UNIQUE,"
    "  refs INTEGER NOT NULL DEFAULT 0);"
    "CREATE INDEX unreferenced ON blobs (id) WHERE refs = 0;"
    "CREATE TABLE contents (blob INTEGER PRIMARY KEY, data BLOB NOT NULL);"
    "CREATE TABLE links (parent INTEGER, child INTEGER, PRIMARY KEY (parent, child)) WITHOUT ROWID;"

    "CREATE TRIGGER checkpoint_added AFTER INSERT ON checkpoints BEGIN"
    "  UPDATE blobs SET refs = refs + 1 WHERE id = new.blob; END;"
    "CREATE TRIGGER checkpoint_removed AFTER DELETE ON checkpoints BEGIN"
    "  UPDATE blobs SET refs = refs - 1 WHERE id = old.blob; END;"
    "CREATE TRIGGER link_added AFTER INSERT ON links BEGIN"
    "  UPDATE blobs SET refs = refs + 1 WHERE id = new.child; END;"
    "CREATE TRIGGER link_removed AFTER DELETE ON links BEGIN"
    "  UPDATE blobs SET refs = refs - 1 WHERE id = old.child; END;"
    "CREATE TRIGGER blob_removed AFTER DELETE ON blobs BEGIN"
    "  DELETE FROM links WHERE parent = old.id; DELETE FROM contents WHERE blob = old.id; END;"
    "CREATE TRIGGER session_removed AFTER DELETE ON sessions BEGIN"
    "  DELETE FROM checkpoints WHERE session = old.name; END;",
};

const struct database_format store_format = {"a Cellar store", APPLICATION_ID, migrations,
                                             COUNT_OF(migrations)};
