/* The lexer's work inside a word: quotes, escapes and expansions. A NULL `word` keeps nothing. */
#pragma once

#include "supervisor/guard/lexer.h"

static inline bool
quoting_ends_word(char c)
{
	return c == ' ' || c == '\t' || c == '\n' || c == ';' || c == '&' || c == '|' || c == '(' ||
	       c == ')' || c == '<' || c == '>';
}

/* Reads a character, or all of the quotation or expansion that it starts. Text must remain. */
void quoting_read_part(struct lexer *lexer, struct buf *word, bool is_first);

/* Reads the rest of the text as the body of a here-document, where quotes mean nothing. */
void quoting_read_expanded(struct lexer *lexer, struct buf *word);
