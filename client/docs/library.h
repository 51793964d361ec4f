/* Requests from `cellar docs` to the library program, which needs no supervisor. */
#pragma once

#include "protocol/json.h"

/* Starts a request in an empty buffer. */
void library_begin(struct buf *request, const char *op);

/* Sends and frees the request. Returns the answer, or reports a failure and returns NULL. */
struct json *library_ask(const char *library, struct buf *request);

/* A file's default URI, for free(3). The file need not exist. */
char *library_uri_of(const char *path);
