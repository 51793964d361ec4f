/* Finds what a mistyped word was meant to be. Set `word`, offer each candidate, read `best`. */
#pragma once

#include "common/buf.h"

struct spelling {
	const char *word;
	const char *best; /* NULL while no candidate is near */
	size_t distance;
};

void spelling_offer(struct spelling *spelling, const char *candidate);

/* Appends ` (did you mean "best"?)`, if there is one. */
void spelling_suggest(const struct spelling *spelling, struct buf *out);
