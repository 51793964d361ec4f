/* Writes a value as a literal of a kernel's language, and never as code. */
#pragma once

#include "common/strlist.h"
#include "protocol/languages.h"

/* Appends a file name as a string literal. */
void literal_add_path(struct buf *code, const struct literal_syntax *syntax, const char *path);

/* Appends a list of texts, which in the shell is just its words. */
void literal_add_words(struct buf *code, const struct literal_syntax *syntax, char *const *words);

/* False for what the shell has no literal for: a mapping, a list in a list, or a NUL. */
bool literal_add(struct buf *code, const struct literal_syntax *syntax, const struct json *value);
