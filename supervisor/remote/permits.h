/*
 * The tool calls that a remote supervisor has been allowed, and has not reported on. It can report
 * only while the request is under way, so at its end the audit log is told that the rest were
 * aborted.
 */
#pragma once

#include "supervisor/session/session.h"

/* All zeros is none. */
LIST_HEAD(permits, permit);

/* Both take a message as in broker/authority.h: a decision that was allowed, or a result. */
void permits_add(struct permits *permits, const struct json *decision);
void permits_settle(struct permits *permits, const struct json *result);

void permits_abandon(struct permits *permits, struct session *session);
