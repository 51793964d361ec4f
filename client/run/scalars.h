/*
 * The type and value that a bare word has for papermill. Each function writes one JSON value.
 * Numbers are spelled as Python spells them, except that infinity is 1e999.
 */
#pragma once

#include "common/buf.h"

/* A decimal number that Python's int() or float() takes. False, with nothing written, if not. */
bool scalar_put_number(struct buf *out, const char *word);

/* The value of `-p NAME VALUE`: True, False, None, a number, or else text. */
void scalar_put_argument(struct buf *out, const char *word);

/* A plain scalar of YAML 1.1, as PyYAML resolves it. A date is text. */
bool scalar_put_yaml(struct buf *out, const char *word, struct buf *why);
