/* Runs one of Cellar's programs that serve a single request: see protocol/oneshot.h. */
#pragma once

#include "protocol/json.h"

/* `program` is relative to the prefix. Returns the answer, even a refusal; or reports, and NULL. */
struct json *helper_ask(const char *program, const char *operand, const char *request);
