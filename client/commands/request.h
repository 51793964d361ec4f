/* Finishes a command that consists of one request. */
#pragma once

#include "client/connection.h"
#include "client/options.h"

/*
 * Sends the request that the caller began, closes the connection, and returns the exit status.
 * `show`, which may be NULL, prints a success; with --json, the response is printed instead.
 */
int request_finish(struct connection *connection, const struct options *options,
                   void (*show)(const struct json *response));
