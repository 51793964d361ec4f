/* The requests about a session that exists. Each sees that its request is answered. */
#pragma once

#include "supervisor/session/session.h"

/* Finds the session, applies its fence, and passes the request to its handler or its relay. */
void handle_for_session(struct request *request);

/* For a request that waited on a session which has made way: as if it had just arrived. */
void handle_again(struct request *request);

void handle_sessions(struct request *request);
