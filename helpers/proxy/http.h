/*
 * The steps of a connection whose HTTP the proxy reads. Requests are served one at a time, and the
 * connection to a server is kept for the next request to the same place.
 */
#pragma once

#include "helpers/proxy/connection.h"

/* Goes on with the request that has been read, now that there is a connection to its server. */
void http_use_server(struct connection *connection);

void http_step_request(struct connection *connection);
void http_step_securing(struct connection *connection);
void http_step_exchanging(struct connection *connection);
void http_step_upgraded(struct connection *connection);
