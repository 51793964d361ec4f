/* The members of Jupyter's contents that are made from the supervisor's responses. */
#pragma once

#include "protocol/json.h"

/* `ename`, `evalue` and `traceback`, from a response's `error`. */
void put_error(struct buf *out, const struct json *error);

/* `status`: "ok" for a NULL error, or else "error" and put_error(). Returns whether it is "ok". */
bool put_status(struct buf *out, const struct json *error);

/* `data` and `metadata`, from a cell's result. */
void put_result(struct buf *out, const struct json *response);

/* Writes an object, or {} for any other value. */
void put_object(struct buf *out, const char *key, const struct json *value);

/* Writes `data`, from the plain text and the other MIME types, and `metadata`. */
void put_forms(struct buf *out, const struct json *text, const struct json *others,
               const struct json *metadata);

/* Writes each line of a text into an array. Front ends join a traceback's lines with newlines. */
void put_lines(struct buf *out, const struct json *value);
