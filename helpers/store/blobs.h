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

/* The kind is part of the hash, so that no file can pass for a node. */
enum blob_kind {
	BLOB_DATA = 'd',
	BLOB_NODE = 'n',
};

bool hash_equal(const struct hash *a, const struct hash *b);
bool hash_is_nothing(const struct hash *hash);

/*
 * Stores a blob, mending any damaged copy, and gives its id. `is_new` may be NULL. With no database
 * this only works out the hash.
 */
int64_t blob_put(struct database *db, enum blob_kind kind, const void *data, size_t len,
                 struct hash *hash, bool *is_new);

/* Makes the blob with that id refer to another, once however often this is called. */
void blob_link(struct database *db, int64_t parent, const struct hash *child);

/* Replaces `out` with a blob. If that is missing or does not match its hash: FAULT_DAMAGED. */
bool blob_get(struct database *db, enum blob_kind kind, const struct hash *hash, struct buf *out);

/* Fails with FAULT_DAMAGED: `what` is "is missing" or the like. */
bool blob_fail(struct database *db, const struct hash *hash, const char *what);

/*
 * Between these two calls, blob_put() yields to waiting writers, and so commits. The blobs that are
 * added from here on are not collected meanwhile, but an older blob may be: blob_link() then finds
 * it missing. If `has_yielded` is set afterwards, the caller must collect what others had to spare.
 */
void blobs_allow_yielding(struct database *db);
void blobs_forbid_yielding(struct database *db);

/* Whether blobs_collect() would remove anything. */
bool blobs_have_garbage(struct database *db);

/* Removes the blobs that nothing refers to, and those that only they referred to. It may yield. */
bool blobs_collect(struct database *db);
