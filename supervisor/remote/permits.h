/*
 * The tool calls that a remote supervisor was allowed, and has not reported a result for. Results
 * can come only while the request is under way, so when the request ends, the remaining calls are
 * logged as aborted.
 */
#pragma once

#include "supervisor/session/session.h"

/* All zeros is none. */
LIST_HEAD(permits, permit);

/* Both take a message as in permissions/authority.h: a decision that was allowed, or a result. */
void permits_add(struct permits *permits, const struct json *decision);
void permits_settle(struct permits *permits, const struct json *result);

void permits_abandon(struct permits *permits, struct session *session);
