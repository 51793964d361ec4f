/* Makes the session for an `open`: checks its options, gets its permissions, and picks its kind. */
#pragma once

#include "supervisor/net/request.h"
#include "supervisor/session/session.h"

/* For a name that no live session has. Sees that the request is answered. */
void opening_start(struct request *request);

/* Submits an `open` to a live session. */
void opening_join(struct session *session, struct request *request);
