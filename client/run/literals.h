/* A value from the command line, as a literal of a kernel's language. It never becomes code. */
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
 * Appends a line that sets `name`. A value that is a decimal number, JSON, or a word for true,
 * false or null is that; any other is text, as all are for bash. False, with nothing appended, if a
 * value is expected and it is such other text.
 */
bool literal_assign(struct buf *code, const struct literal_syntax *syntax, const char *name,
                    const char *value, enum expectation expectation);
