#include "supervisor/guard/words.h"

#include <string.h>

struct words
words_of(const struct buf *packed)
{
	return packed->len > 0 ? (struct words){packed->data, packed->data + packed->len}
	                       : (struct words){0};
}

const char *
words_peek(const struct words *words)
{
	return words->at == words->end ? NULL : words->at;
}

const char *
words_next(struct words *words)
{
	const char *word = words_peek(words);

	if (word)
		words->at += strlen(word) + 1;
	return word;
}

bool
word_is_among(const char *word, const char *list)
{
	for (const char *end; *list; list = end + (*end == ' ')) {
		end = strchrnul(list, ' ');
		if (*word == *list && strncmp(word, list, end - list) == 0 && !word[end - list])
			return true;
	}
	return false;
}

bool
word_is_long_option(const char *word, const char *name)
{
	size_t len = strcspn(word, "=");

	return len > 2 && strncmp(word, "--", 2) == 0 && strncmp(word + 2, name, len - 2) == 0;
}

void
word_add_plain(struct buf *out, const char *word)
{
	for (; *word; word++) {
		if (*word == '\\' && word[1])
			word++;
		buf_add_char(out, *word);
	}
}

/* The next of "{,}" that is not quoted, or the word's NUL. */
static const char *
next_punctuation(const char *at)
{
	while (*(at += strcspn(at, "\\{,}")) == '\\')
		at += at[1] ? 2 : 1;
	return at;
}

/* Finds the first innermost brace list. Expanding from within gives the same set. */
static bool
find_list(const char *word, const char **open, const char **close)
{
	bool has_comma = false;

	*open = NULL;
	for (const char *at = word; *(at = next_punctuation(at)); at++) {
		if (*at == '}' && *open && has_comma) {
			*close = at;
			return true;
		}
		has_comma = *at == ',';
		if (!has_comma)
			*open = *at == '{' ? at : NULL;
	}
	return false;
}

/* Appends the word once for each item of the list. */
static bool
expand_list(const char *word, const char *open, const char *close, struct buf *out, size_t *budget)
{
	size_t before = open - word, after = strlen(close);

	for (const char *item = open + 1, *end; item <= close; item = end + 1) {
		end = next_punctuation(item);
		size_t size = before + (end - item) + after;

		if (size > *budget)
			return false;
		*budget -= size;
		buf_add(out, word, before);
		buf_add(out, item, end - item);
		buf_add(out, close + 1, after);
	}
	return true;
}

/* In rounds, each of which takes one list out of every word. */
static bool
expand_word(const char *word, struct buf *out, size_t *budget)
{
	struct buf round = {0};
	bool ok = true;

	buf_add(&round, word, strlen(word) + 1);
	while (ok && round.len > 0) {
		struct words words = words_of(&round);
		struct buf next = {0};
		const char *open, *close;

		while (ok && (word = words_next(&words))) {
			if (find_list(word, &open, &close))
				ok = expand_list(word, open, close, &next, budget);
			else
				buf_add(out, word, strlen(word) + 1);
		}
		buf_free(&round);
		round = next;
	}
	buf_free(&round);
	return ok;
}

bool
words_expand_braces(struct words words, struct buf *out, size_t *budget)
{
	for (const char *word; (word = words_next(&words));) {
		if (!strchr(word, '{'))
			buf_add(out, word, strlen(word) + 1);
		else if (!expand_word(word, out, budget))
			return false;
	}
	return true;
}
