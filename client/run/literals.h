/* Writes a value from the command line as a literal of a kernel's language, and never as code. */
#pragma once

#include "common/buf.h"
#include "protocol/languages.h"

/* What the value replaces. */
enum expectation {
	EXPECT_ANY,
	EXPECT_TEXT,  /* so 1.10 and 10115 stay text */
	EXPECT_VALUE, /* a number, truth value, list or table: so 1,5 and "no" are mistakes */
};

/* Appends a file name as a string literal. */
void literal_add_path(struct buf *code, const struct literal_syntax *syntax, const char *path);

/*
 * Appends a line that sets `name`. A decimal number, JSON, or a word for true, false or null keeps
 * that type. Any other value is text, as every value is in bash. For EXPECT_VALUE, such text is
 * refused: nothing is appended, and the result is false.
 */
bool literal_assign(struct buf *code, const struct literal_syntax *syntax, const char *name,
                    const char *value, enum expectation expectation);
