/* A value from the command line, as a literal of a kernel's language. It never becomes code. */
#pragma once

#include "common/buf.h"

/* What the value replaces. */
enum expectation {
	EXPECT_ANY,
	EXPECT_TEXT,  /* so 1.10 and 10115 stay text */
	EXPECT_VALUE, /* a number, truth value, list or table: so 1,5 and "no" are mistakes */
};

/* NULL for a language that is not known. */
const struct dialect *literal_dialect(const char *language);

/*
 * Appends a line that sets `name`. A value that is a decimal number, JSON, or a word for true,
 * false or null is that; any other is text, as all are for bash. False, with nothing appended, if a
 * value is expected and it is such other text.
 */
bool literal_assign(struct buf *code, const struct dialect *dialect, const char *name,
                    const char *value, enum expectation expectation);
