/*
 * Words as the lexer leaves them. Quotes are gone, and a quoted character that would be special
 * in a pattern or a brace list has a backslash before it, so that fnmatch(3) reads a word as the
 * shell would. What only the running shell knows is one of the two marks.
 */
#pragma once

#include "common/buf.h"

#define MARK_UNKNOWN '\1'
#define MARK_USER '\2'
#define HOME_FOLDER "/home/\2"

/* A view of words that follow one another, each with its NUL. */
struct words {
	const char *at, *end;
};

struct words words_of(const struct buf *packed);

/* These give NULL at the end. */
const char *words_peek(const struct words *words);
const char *words_next(struct words *words);

/* Whether the word is in a space-separated list. */
bool word_is_among(const char *word, const char *list);

/* Whether the word is --name or an abbreviation of that, with or without a value after "=". */
bool word_is_long_option(const char *word, const char *name);

/* Appends what a program gets for the word, but with the marks. */
void word_add_plain(struct buf *out, const char *word);

/* Appends the words that brace lists stand for. Fails if that takes more than *budget bytes. */
bool words_expand_braces(struct words words, struct buf *out, size_t *budget);
