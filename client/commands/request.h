/* The end of a command that is one request. */
#pragma once

#include "client/connection.h"
#include "client/options.h"

/*
 * Sends the request that is begun, closes the connection, and gives the exit status. A success is
 * printed by `show`, which may be NULL; or with --json, as it is.
 */
int request_finish(struct connection *connection, const struct options *options,
                   void (*show)(const struct json *response));
