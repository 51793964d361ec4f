/* The word at a cursor, in a text that may well be unfinished. */
#pragma once

#include <stddef.h>

enum word_role {
	WORD_COMMAND,
	WORD_ARGUMENT,
	WORD_VARIABLE, /* the name after $ or ${ */
};

struct word {
	size_t start, end; /* in bytes. It ends at the cursor, and starts after any open quote */
	enum word_role role;
	char quote; /* the one that is open, or NUL */
};

struct word words_find(const char *text, size_t cursor);

/* For free(3), without its quoting: the word up to the cursor; and with what follows too. */
char *words_typed(const char *text, const struct word *word);
char *words_whole(const char *text, const struct word *word);
