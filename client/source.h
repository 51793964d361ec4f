/*
 * Reads code and notebooks as editors save them, and gives UTF-8 with LF line endings. A byte
 * order mark may say UTF-8 or UTF-16, and Python's `coding:` comment may name any encoding.
 * Failures are reported here, with the line where that applies.
 */
#pragma once

#include "common/buf.h"

#define MAX_SOURCE_BYTES (1024 * MIB)

/* The path "-" is standard input. */
bool source_read(const char *path, struct buf *text);

/* The same for Markdown and YAML, where a line that starts with # declares no encoding. */
bool source_read_text(const char *path, struct buf *text);

/* Requires UTF-8. `name` says where the text is from, and `line` which line it starts on. */
bool source_check(const char *name, size_t line, const char *text, size_t len);
