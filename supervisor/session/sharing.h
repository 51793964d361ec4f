/*
 * Sessions that share a sandbox, by `open`'s `share`. They form a ring, which a session leaves when
 * it ends. All that one has seen the others can read, so they have one taint.
 */
#pragma once

#include "supervisor/session/path_lookup.h"
#include "supervisor/session/session.h"

/*
 * Gives a new session's options the sandbox of `other`, in place of session_options_plan(). Refuses
 * an `open` that names something else.
 */
enum error_code sharing_plan(struct session_options *options, const struct json *fields,
                             const struct path_lookup *lookup, const struct session *other,
                             struct buf *why);

void sharing_join(struct session *session, struct session *other);
void sharing_leave(struct session *session);

#define FOREACH_SHARER(other, session)                                                             \
	for ((other) = (session)->next_sharer; (other) != (session); (other) = (other)->next_sharer)

/* session_options_raise_taint(), for the session and those that share with it. */
void sharing_raise_taint(struct session *session, const struct json *seen);

/* The same, to all that another session has seen. */
void sharing_pass_taint(struct session *session, const struct session *from);
