/* A remote supervisor's response, in this supervisor's terms. */
#pragma once

#include "supervisor/remote/remote.h"

/* A number that the remote supervisor counts from 1 again each time that it is started. */
int64_t translation_of_count(const struct json *far, int64_t base, int64_t otherwise);

/* Answers a request. `relay` is that of the session which the response describes. */
void translation_respond(const struct relay *relay, struct request *request,
                         const struct json *response);

/* Whether a `stream` frame is within the caps. `streamed` counts for its request. */
bool translation_admits_stream(const struct relay *relay, const struct json *frame,
                               size_t *streamed);
