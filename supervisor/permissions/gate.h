/* The permissions that an `open` needs when there are grants. */
#pragma once

#include "supervisor/session/session.h"

bool gate_is_needed(const struct session *session);

/*
 * Holds a new session, and all requests for it, until they are decided. Then it calls `admit`, or
 * answers the request and frees the session.
 */
void gate_begin(struct session *session, struct request *request,
                void (*admit)(struct session *session, struct request *request));

/* Does the second of those at once. */
void gate_refuse(struct session *session, enum error_code code, const char *message);
