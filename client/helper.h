/* Runs one of Cellar's programs that serve a single request: see protocol/oneshot.h. */
#pragma once

#include "protocol/json.h"

/* `program` is a path in the prefix. Gives its answer, even a refusal; or complains and gives NULL.
 */
struct json *helper_ask(const char *program, const char *operand, const char *request);
