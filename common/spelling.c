#include "common/spelling.h"

#include <ctype.h>
#include <string.h>

#define LONGEST_WORD 32

static bool
same(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Edits between two words, where swapping neighbours is one edit and letter case is none. */
static size_t
distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
	unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};

	for (size_t i = 0; i <= a_len; i++) {
		for (size_t j = 0; j <= b_len; j++) {
			if (i == 0 || j == 0) {
				cost[i][j] = i + j;
				continue;
			}
			int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;

			best = MIN(best, cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_len][b_len];
}

void
spelling_offer(struct spelling *spelling, const char *candidate)
{
	size_t word_len = strlen(spelling->word), len = strlen(candidate);

	if (word_len > LONGEST_WORD || len > LONGEST_WORD)
		return;
	size_t edits = distance(spelling->word, word_len, candidate, len);
	if (edits <= MAX(1, len / 3) && (!spelling->best || edits < spelling->distance)) {
		spelling->best = candidate;
		spelling->distance = edits;
	}
}

void
spelling_suggest(const struct spelling *spelling, struct buf *out)
{
	if (spelling->best)
		buf_printf(out, " (did you mean \"%s\"?)", spelling->best);
}
