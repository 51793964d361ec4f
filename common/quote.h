/* Words for a command that the user is to type into a shell. */
#pragma once

#include "common/buf.h"

/* Appends the word, quoted if it needs that. The result is UTF-8 without control characters. */
void quote_word(struct buf *out, const char *word);
