/*
 * Replaces values in a stream with as many asterisks as they have bytes there, with the same result
 * however the stream is cut up. A value is also found at any offset in base64, and with any of its
 * bytes escaped as in a URL, or of its ASCII characters as in JSON. Only bytes that may begin a
 * value are held back.
 */
#pragma once

#include <limits.h>

#include "common/strlist.h"

/* Starts as zeros. */
struct masker {
	bool has_masked; /* the owner may clear this */

	struct strlist patterns;
	bool may_be_first[UCHAR_MAX + 1], may_be_second[UCHAR_MAX + 1]; /* byte of a find */
	struct buf held;
	size_t covered; /* bytes at the start of `held` that belong to an earlier find */
};

/* The value must have at least MIN_SECRET_BYTES. */
void masker_add(struct masker *masker, const char *value);

/* Appends what is sure to `out`. At the stream's end that is all, and another may follow. */
void masker_feed(struct masker *masker, const char *data, size_t len, bool is_end, struct buf *out);

/* Masks a whole text in place, apart from the stream. */
void masker_apply(struct masker *masker, char *text, size_t len);
void masker_free(struct masker *masker);
