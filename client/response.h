/* Reads the supervisor's frames, and tells the user what is wrong in them. Any may be NULL. */
#pragma once

#include "protocol/errors.h"
#include "protocol/json.h"

/* A member that is a string, or "". */
const char *text_of(const struct json *object, const char *key);

bool has_error_code(const struct json *response, enum error_code code);

/* That of a kernel that died does, so that it need not be said again. */
bool error_mentions_lost_variables(const struct json *response);

/* Reports a frame's `error`. Returns false. */
bool report_error(const struct json *error);

/* Why the cell failed or was refused, or NULL. A response that was too large is no failure. */
const struct json *response_error(const struct json *response);

/*
 * Each gives a sentence that says what output is lost, why, and what to do, for free(3); or NULL.
 * The first takes any frame but a response, and the second a cell's response.
 */
char *frame_loss(const struct json *frame);
char *result_loss(const struct json *response);

/* Tells which cells an `undo` has taken back. */
void report_undone(const struct json *response);

/* Tells of its guards, of output that was lost, and of a recovery. */
void response_warn(const struct json *response);
