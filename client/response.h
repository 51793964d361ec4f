/* Reads the supervisor's frames, and reports the faults in them. Any frame may be NULL. */
#pragma once

#include "protocol/errors.h"
#include "protocol/json.h"

/* A member that is a string, or "". */
const char *text_of(const struct json *object, const char *key);

bool has_error_code(const struct json *response, enum error_code code);

/*
 * Whether a request was refused for a field, whose name is given with its quotes. A durable
 * supervisor, or one on a backend, may be older than the supervisor that we speak to.
 */
bool refuses_field(const struct json *response, const char *quoted_field);

/* The error of a kernel that died already mentions the loss, which then needs no notice. */
bool error_mentions_lost_variables(const struct json *response);

/* Reports a frame's `error`. Returns false. */
bool report_error(const struct json *error);

/* Reports each of an array of guards or hints, with its remedy. */
void report_findings(const char *prefix, const struct json *findings);

/* Why the cell failed or was refused, or NULL. A response that was too large is no failure. */
const struct json *response_error(const struct json *response);

/*
 * These return a sentence on what output is lost, why, and what to do, for free(3); or NULL.
 * frame_loss() takes any frame but a response, and result_loss() a cell's response.
 */
char *frame_loss(const struct json *frame);
char *result_loss(const struct json *response);

/* Reports which cells an `undo` has taken back. */
void report_undone(const struct json *response);

void response_report_changes(const struct json *response);

/* Reports a response's changed files, guards, lost output, and recovery. */
void response_warn(const struct json *response);
