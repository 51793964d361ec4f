/*
 * Writes compact JSON straight into a buffer, so that a large text is copied once. Each call
 * adds one member, or with a NULL key one bare value, and supplies the comma before it.
 * Text is written as UTF-8; bytes that are not UTF-8 become U+FFFD.
 */
#pragma once

#include <stdint.h>

#include "common/strlist.h"

/* `bracket` is one of { [ " to open, and its partner to close. */
void json_open(struct buf *out, const char *key, char bracket);
void json_close(struct buf *out, char bracket);

/* Adds to a string that is open. */
void json_add_escaped(struct buf *out, const void *text, size_t len);

void json_put_text(struct buf *out, const char *key, const char *text, size_t len);
void json_put_string(struct buf *out, const char *key, const char *text); /* NULL is null */
void json_put_base64(struct buf *out, const char *key, const char *data, size_t len);
void json_put_integer(struct buf *out, const char *key, int64_t value);
void json_put_seconds(struct buf *out, const char *key, double seconds); /* to a microsecond */
void json_put_bool(struct buf *out, const char *key, bool value);
void json_put_null(struct buf *out, const char *key);
void json_put_strings(struct buf *out, const char *key, const struct strlist *list);

/* Adds what is JSON already. */
void json_put_raw(struct buf *out, const char *key, const char *json, size_t len);

/* Appends what these functions wrote, with each value on its own line, as Jupyter saves files. */
void json_indent(struct buf *out, const char *json, size_t len);

/* These leave out a member that would be NULL, empty or false. */
void json_put_any_string(struct buf *out, const char *key, const char *text);
void json_put_any_strings(struct buf *out, const char *key, const struct strlist *list);
void json_put_if_true(struct buf *out, const char *key, bool value);
