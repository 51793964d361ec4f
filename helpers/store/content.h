/*
 * The bytes of a file or a history, in chunks. Chunks of zeros are left out, and only one is in
 * memory at a time. The same bytes always have the same hash.
 */
#pragma once

#include "helpers/store/blobs.h"

struct content {
	struct hash hash;
	uint64_t size;
};

/*
 * Stores the first `size` bytes of a file, or as many as it still has. With no database it only
 * works out the hash. False, with errno, if the file cannot be read.
 */
bool content_put_file(struct database *db, int fd, uint64_t size, struct content *content);
struct content content_put_text(struct database *db, const char *text, size_t len);

/* Replaces a file's bytes with the content. False comes with errno or a failed database. */
bool content_write(struct database *db, const struct content *content, int fd);
bool content_read(struct database *db, const struct content *content, struct buf *out);
bool content_verify(struct database *db, const struct content *content);
