#include "helpers/store/blobs.h"

#include <sodium.h>
#include <string.h>

#include "protocol/errors.h"

bool
hash_equal(const struct hash *a, const struct hash *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

bool
hash_is_nothing(const struct hash *hash)
{
	return hash_equal(hash, &(struct hash){0});
}

static struct hash
hash_of(enum blob_kind kind, const void *data, size_t len)
{
	crypto_generichash_blake2b_state state;
	struct hash hash;

	/* These calls fail only for lengths that BLAKE2b does not have. */
	crypto_generichash_blake2b_init(&state, NULL, 0, sizeof(hash));
	crypto_generichash_blake2b_update(&state, &(unsigned char){kind}, 1);
	crypto_generichash_blake2b_update(&state, data, len);
	crypto_generichash_blake2b_final(&state, hash.bytes, sizeof(hash));
	return hash;
}

bool
blob_fail(struct database *db, const struct hash *hash, const char *what)
{
	char hex[2 * sizeof(*hash) + 1];

	return database_fail(db, FAULT_DAMAGED,
	                     "%s is damaged: blob %s %s" SEE_RUNBOOK("store-unusable"), db->path,
	                     sodium_bin2hex(hex, sizeof(hex), hash->bytes, sizeof(*hash)), what);
}

/* A row with the blob's id and its data. The data is NULL if it is lost. */
static sqlite3_stmt *
find(struct database *db, const struct hash *hash)
{
	return database_row(
	    db, "SELECT id, data FROM blobs LEFT JOIN contents ON blob = id WHERE hash = ?", "b",
	    hash, sizeof(*hash));
}

static bool
holds(sqlite3_stmt *row, const void *data, size_t len)
{
	const void *stored = sqlite3_column_blob(row, 1);

	return stored && (size_t)sqlite3_column_bytes(row, 1) == len &&
	       memcmp(stored, data, len) == 0;
}

void
blobs_allow_yielding(struct database *db)
{
	sqlite3_stmt *row = database_row(db, "SELECT coalesce(max(id), 0) + 1 FROM blobs", "");

	db->first_new_blob = row ? sqlite3_column_int64(row, 0) : 0;
}

void
blobs_forbid_yielding(struct database *db)
{
	db->first_new_blob = 0;
	/* A pin that stayed would only put off the collection of unused blobs. */
	(void)locks_pin(&db->locks, 0);
}

int64_t
blob_put(struct database *db, enum blob_kind kind, const void *data, size_t len, struct hash *hash,
         bool *is_new)
{
	*hash = hash_of(kind, data, len);
	if (!db)
		return 0;
	/* Here every stored node has all its links. The pin keeps the new blobs from collection. */
	if (db->first_new_blob && database_should_yield(db) &&
	    locks_pin(&db->locks, db->first_new_blob))
		database_yield(db);

	sqlite3_stmt *row = find(db, hash);

	if (is_new)
		*is_new = !row;
	if (!row &&
	    !database_run(db, "INSERT INTO blobs (hash) VALUES (?)", "b", hash, sizeof(*hash)))
		return 0;
	int64_t id = row ? sqlite3_column_int64(row, 0) : sqlite3_last_insert_rowid(db->handle);

	if (!row || !holds(row, data, len))
		database_run(db, "REPLACE INTO contents VALUES (?, ?)", "ib", id, data, len);
	return id;
}

void
blob_link(struct database *db, int64_t parent, const struct hash *child)
{
	sqlite3_stmt *row =
	    database_row(db, "SELECT id FROM blobs WHERE hash = ?", "b", child, sizeof(*child));

	if (row)
		database_run(db, "INSERT OR IGNORE INTO links VALUES (?, ?)", "ii", parent,
		             (int64_t)sqlite3_column_int64(row, 0));
	else
		blob_fail(db, child, "is missing");
}

bool
blob_get(struct database *db, enum blob_kind kind, const struct hash *hash, struct buf *out)
{
	sqlite3_stmt *row = find(db, hash);
	const void *data = row ? sqlite3_column_blob(row, 1) : NULL;

	buf_truncate(out, 0);
	if (!data)
		return blob_fail(db, hash, "is missing");
	buf_add(out, data, sqlite3_column_bytes(row, 1));

	struct hash found = hash_of(kind, out->data, out->len);

	return hash_equal(&found, hash) || blob_fail(db, hash, "does not match its hash");
}

bool
blobs_have_garbage(struct database *db)
{
	return database_row(db, "SELECT 1 FROM blobs WHERE refs = 0 AND id < ?", "i",
	                    locks_lowest_pin(&db->locks));
}

bool
blobs_collect(struct database *db)
{
	/* In batches, since SQLite keeps in memory what it needs to undo one statement. */
	while (database_run(db,
	                    "DELETE FROM blobs WHERE id IN "
	                    "(SELECT id FROM blobs WHERE refs = 0 AND id < ? LIMIT 256)",
	                    "i", locks_lowest_pin(&db->locks)) &&
	       sqlite3_changes(db->handle) > 0)
		if (database_should_yield(db))
			database_yield(db);
	return !db->fault;
}
