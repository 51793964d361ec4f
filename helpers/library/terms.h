/*
 * Text as FTS5 is to see it. Its tokenizer finds no words in scripts that have no spaces, so in
 * stored text each such character is set apart by U+001F, and a query looks for pairs of them.
 */
#pragma once

#include "common/buf.h"

#define MAX_QUERY_TERMS 256

/* These append. They take valid UTF-8. */
void terms_spread(const char *text, size_t len, struct buf *out);
void terms_gather(const char *stored, struct buf *out);

/* An FTS5 query for any of a text's first words, in which nothing of the text is syntax. */
void terms_query(const char *text, size_t len, struct buf *out);
