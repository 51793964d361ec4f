/* A remote supervisor's response, in this supervisor's terms. */
#pragma once

#include "supervisor/remote/remote.h"

/* A number that the remote supervisor counts from 1 again each time that it is started. */
int64_t translation_of_count(const struct json *count_there, int64_t base, int64_t otherwise);

/* Answers a request. `remote` is that of the session which the response describes. */
remote_response_handler translation_respond;

/* Whether a `stream` frame is within the caps. `streamed` counts for its request. */
bool translation_admits_stream(const struct remote_session *remote, const struct json *frame,
                               size_t *streamed);
