/* Deletes what is stored under a name. */
#pragma once

#include "supervisor/session/session.h"

/*
 * A `session` is not cleared away before that is done, and learns of a failure; a `request` is
 * answered. Both may be NULL. Where no client would ask again, a failure is retried for a while.
 */
void deletion_start(const char *name, struct session *session, struct request *request);
