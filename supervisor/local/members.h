/* The members of a proxy's sandbox: the open sessions that have a worker there. */
#pragma once

#include "supervisor/local/session.h"
#include "supervisor/sandbox/proxy.h"

/* With NULL, gives the first. */
struct local_session *members_next(const struct proxy *proxy, const struct local_session *after);
#define MEMBERS_FOREACH(session, proxy)                                                            \
	for ((session) = NULL; ((session) = members_next((proxy), (session)));)

/* The session in whose name a connection is recorded; NULL if the sandbox has none. */
struct local_session *members_likeliest(const struct proxy *proxy);

/* Tells their running cells and processes, or else their next: see network_guards.h. */
void members_guard(const struct proxy *proxy, const char *message, const char *rule);

/* Adds a question's `taint`, `untrusted` and `approved`: see permissions/host_decision.h. */
void members_put_standing(struct buf *out, const struct proxy *proxy,
                          const struct endpoint *target);
