/* A remote supervisor's response, in this supervisor's terms. */
#pragma once

#include "supervisor/remote/remote.h"

/* Translates a generation or epoch, which restarts from 1 with each new remote supervisor. */
int64_t translation_of_count(const struct json *count_there, int64_t base, int64_t otherwise);

/* Answers a request. `remote` is the session that the response describes. */
remote_response_handler translation_respond;

/* Whether a `stream` frame is within the caps. `streamed` is the request's running total. */
bool translation_admits_stream(const struct remote_session *remote, const struct json *frame,
                               size_t *streamed);
