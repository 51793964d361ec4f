/*
 * Finds every simple command, whether or not it would be reached, and hands it to commands.h. It
 * knows only as much grammar as that takes, and passes over syntax errors, since bash runs the
 * lines before an error.
 */
#pragma once

#include "supervisor/guard/lexer.h"

/* These three are for code that runs in a shell of its own. */
void parse_script(struct lexer *lexer);
void parse_substitution(struct lexer *lexer); /* up to its ")" */
void parse_word(struct scan *scan, const char *word);

/* Text with the marks of words.h, for the current shell. */
void parse_text(struct scan *scan, const char *text, size_t len);
