/* The permissions that an `open` or a `forward` needs when there are grants. */
#pragma once

#include "supervisor/net/request.h"
#include "supervisor/session/path_lookup.h"
#include "supervisor/session/session.h"

/* `code` is ERROR_NONE if every permission was given. */
typedef void gate_callback(struct session *session, enum error_code code, const char *message);

/*
 * Asks for each permission in turn. `done` is called from the loop, and the gate is then freed.
 * Returns NULL if no permission is needed.
 */
struct gate *gate_start(struct session *session, struct request *open,
                        const struct path_lookup *lookup, gate_callback *done);

/* Frees the gate without calling `done`. */
void gate_cancel(struct gate *gate);

/* The `check` of a `forward`. If it waits for permission, it submits or answers the request itself.
 */
bool gate_admit_forward(struct session *session, struct request *request);
