/* The word at a cursor, in a text that may well be unfinished. */
#pragma once

#include <stddef.h>

enum word_role {
	WORD_COMMAND,
	WORD_ARGUMENT,
	WORD_VARIABLE, /* the name after $ or ${ */
};

struct word {
	size_t start, end; /* in bytes; from after any open quote, to the cursor */
	enum word_role role;
	char quote; /* the open quote, or NUL */
};

struct word words_find(const char *text, size_t cursor);

/*
 * The unquoted word, for free(3): the first up to the cursor, and the second including what
 * follows.
 */
char *words_typed(const char *text, const struct word *word);
char *words_whole(const char *text, const struct word *word);
