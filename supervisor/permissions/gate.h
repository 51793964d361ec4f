/* The permissions that an `open` needs when there are grants. */
#pragma once

#include "supervisor/net/request.h"
#include "supervisor/session/options.h"
#include "supervisor/session/session.h"

bool gate_is_needed(const struct session_options *options);

/* `code` is ERROR_NONE if every permission was given. */
typedef void gate_callback(struct session *session, enum error_code code, const char *message);

/*
 * Asks for each permission in turn. `grant_name` is the interpreter's path as a grant names it, or
 * NULL. `done` is called from the loop, and the gate is then freed.
 */
struct gate *gate_start(struct session *session, struct request *open, const char *grant_name,
                        gate_callback *done);

/* Frees the gate without calling `done`. */
void gate_cancel(struct gate *gate);
