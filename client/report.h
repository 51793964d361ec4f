/* What a supervisor says of itself, on standard output. All its text is escaped. */
#pragma once

#include "protocol/json.h"

/* Any value, as one line. */
void report_json(const struct json *value);

/* Tables, each of the member that has its name. */
void report_approvals(const struct json *response);
void report_checkpoints(const struct json *response);
void report_documents(const struct json *response);
void report_runs(const struct json *response);
void report_sessions(const struct json *response);

/* A member that is an id or a name, as one line. */
void report_member(const struct json *object, const char *key);

void report_status(const struct json *status);
