/* For `cellar docs`: requests to the program that keeps the library. It needs no supervisor. */
#pragma once

#include "protocol/json.h"

/* Starts a request in an empty buffer. */
void library_begin(struct buf *request, const char *op);

/* Ends the request, and empties it. Gives the answer, or complains and gives NULL. */
struct json *library_ask(const char *library, struct buf *request);

/* The URI that a file has unless it is given another, for free(3). It need not exist. */
char *library_uri_of(const char *path);
