/* Prints a supervisor's listings and status on standard output, with all text escaped. */
#pragma once

#include "protocol/json.h"

/* Prints any value as one line. */
void report_json(const struct json *value);

/* Each prints the response's member of that name as a table. */
void report_approvals(const struct json *response);
void report_checkpoints(const struct json *response);
void report_documents(const struct json *response);
void report_runs(const struct json *response);
void report_sessions(const struct json *response);

/* Prints a member that is an id or a name, as one line. */
void report_member(const struct json *object, const char *key);

void report_status(const struct json *status);
