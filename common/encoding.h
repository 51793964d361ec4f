/* Conversion of text to UTF-8, by iconv(3). */
#pragma once

#include "common/buf.h"

/*
 * Appends the text as valid UTF-8. Fails with EINVAL if iconv does not know the encoding, and with
 * EILSEQ, after appending what comes before the fault, if the text is not valid in the encoding.
 */
bool encoding_to_utf8(const char *encoding, const char *data, size_t len, struct buf *out);

/* The encoding that a byte order mark names, and the mark's size. NULL and 0 if there is none. */
const char *encoding_of_mark(const char *data, size_t len, size_t *mark_len);
