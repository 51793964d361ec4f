/*
 * Cuts shell code into operators and words, as bash does. It passes over comments and
 * here-documents, and hands the parser the code in substitutions. It takes any text: what is left
 * open ends with the text.
 */
#pragma once

#include "supervisor/guard/scan.h"

enum token {
	TOKEN_END,  /* also once the cell is refused */
	TOKEN_WORD, /* in the form of words.h */
	TOKEN_NEWLINE,
	TOKEN_SEMICOLON,
	TOKEN_BACKGROUND,
	TOKEN_PIPE,
	TOKEN_AND_OR,
	TOKEN_END_OF_BRANCH,
	TOKEN_OPEN,
	TOKEN_CLOSE,
	TOKEN_ARITHMETIC, /* all of ((...)) */

	/* A redirection comes with the word after it. */
	TOKEN_READ,
	TOKEN_WRITE,
	TOKEN_HERE_STRING,
	TOKEN_HERE_DOCUMENT,
};

/* A pending here-document, whose body starts after the next newline. */
struct here_document {
	char *delimiter;
	bool strips_tabs, is_literal;
	bool is_code; /* for the parser to set */
};

struct lexer {
	struct scan *scan;
	const char *at, *end;
	bool is_derived;   /* the text is no part of the cell, but is made of words, with marks */
	const char *start; /* of the last token */
	struct here_document *documents;
	size_t document_count, document_capacity;
};

/* Replaces what `word` holds. */
enum token lexer_next(struct lexer *lexer, struct buf *word);

/* After a newline, once the command is checked: reads the pending here-documents. */
void lexer_read_documents(struct lexer *lexer);

/* Takes the ")" of a function's "()", if that is next. */
bool lexer_take_close(struct lexer *lexer);

/* Passes over ((...)) if that is next, and is no subshell within another. */
bool lexer_skip_arithmetic(struct lexer *lexer);

void lexer_free(struct lexer *lexer);

/* The character at that offset from the current position, or NUL past the end. */
static inline char
lexer_peek(const struct lexer *lexer, size_t ahead)
{
	return (size_t)(lexer->end - lexer->at) > ahead ? lexer->at[ahead] : '\0';
}

static inline bool
lexer_has_more(const struct lexer *lexer)
{
	return lexer->at < lexer->end && !lexer->scan->refused;
}

/* Takes these characters, if they are next. */
static inline bool
lexer_take(struct lexer *lexer, const char *text)
{
	size_t len = 0;

	for (; text[len]; len++)
		if (lexer_peek(lexer, len) != text[len])
			return false;
	lexer->at += len;
	return true;
}
