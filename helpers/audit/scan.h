/* Follows the chain through the files, and finds its end and its first break. Writes nothing. */
#pragma once

#include <sodium.h>

#include "helpers/audit/folder.h"

/* Longer than any line that is written. */
#define MAX_LINE_BYTES (4 * MIB)

struct scan {
	struct mark last; /* the last whole line */
	int64_t records;
	struct buf fault; /* "FILE:LINE: cause", or empty */

	struct buf torn; /* a last line that has no newline */
	struct mark torn_at;

	struct folder *folder;
	crypto_hash_sha256_state digest;
	bool has_met_head;
};

/* False if the files cannot be read; a break is no failure. Call scan_free() either way. */
bool scan_all(struct scan *scan, struct folder *folder);

/* The same from the head on, which takes constant time. */
bool scan_end(struct scan *scan, struct folder *folder);

/* What the acceptance of a break names as `covers`: a digest of all the lines so far. */
void scan_digest(const struct scan *scan, char hex[HASH_DIGITS + 1]);

void scan_free(struct scan *scan);

/* The hash of a line, given without its newline. */
void hash_line(const char *text, size_t len, char hex[HASH_DIGITS + 1]);
