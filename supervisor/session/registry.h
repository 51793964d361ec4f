/* The names of the live sessions, and the limit on their number. */
#pragma once

#include "supervisor/net/request.h"
#include "supervisor/session/session.h"

TAILQ_HEAD(session_list, session);

/* Oldest first. */
extern struct session_list sessions;

/* For session.c. Removing a session that was never added does nothing. */
void registry_add(struct session *session);
void registry_remove(struct session *session);

struct session *registry_find(const char *name);
size_t registry_count(void);

/* A name that no session has, for free(3). */
char *registry_invent_name(void);

/*
 * Whether there is room for a new session, whose name may be NULL. With `must_be_unused`, the name
 * must have no checkpoints either.
 */
enum error_code registry_check_room(const char *name, bool must_be_unused, struct buf *why);

/* The same, but answers the request if there is no room. */
bool registry_has_room(struct request *request, const char *name, bool must_be_unused);

/*
 * Reserves a place, and a name unless that is NULL, for a fork that another supervisor is making.
 */
struct reservation {
	LIST_ENTRY(reservation) entry;
	const char *name; /* must outlast the reservation */
	bool is_active;
};
void registry_reserve(struct reservation *reservation, const char *name);

/* Also safe on a reservation that is all zeros. */
void registry_unreserve(struct reservation *reservation);

/* Writes the rows of `sessions` and `status`: live sessions, and then stopped sessions. */
void registry_put_rows(struct buf *out, const char *key);
