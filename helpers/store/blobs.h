/*
 * Runs of bytes, named by their hash and kept while anything refers to them. All of this is for use
 * within a transaction, and reports failure through the database.
 */
#pragma once

#include "helpers/store/database.h"

/* All zeros names nothing. */
struct hash {
	unsigned char bytes[32];
};

/* It is part of the hash, so that no file can pass for a node. */
enum blob_kind {
	BLOB_DATA = 'd',
	BLOB_NODE = 'n',
};

bool hash_equal(const struct hash *a, const struct hash *b);
bool hash_is_nothing(const struct hash *hash);

/*
 * Stores it, mending any damaged copy, and gives its id. `is_new` may be NULL. With no database it
 * only works out the hash.
 */
int64_t blob_put(struct database *db, enum blob_kind kind, const void *data, size_t len,
                 struct hash *hash, bool *is_new);

/* Makes the blob with that id refer to another, once however often this is called. */
void blob_link(struct database *db, int64_t parent, const struct hash *child);

/* Replaces `out` with it. One that is missing or does not match its hash is FAULT_DAMAGED. */
bool blob_get(struct database *db, enum blob_kind kind, const struct hash *hash, struct buf *out);

/* Fails with FAULT_DAMAGED: `what` is "is missing" or the like. */
bool blob_fail(struct database *db, const struct hash *hash, const char *what);

/* Removes all that nothing refers to, and all that only they referred to. */
bool blobs_collect(struct database *db);
