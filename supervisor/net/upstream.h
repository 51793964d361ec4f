/* A connection to another supervisor, on which we are the client. Nothing it sends is trusted. */
#pragma once

#include "protocol/json_write.h"
#include "protocol/requests.h"
#include "supervisor/net/connection.h"

/* One request on an upstream. The caller sets the callbacks, which are called from the loop. */
struct exchange {
	/* A frame before the response; may be NULL. */
	void (*frame)(struct exchange *exchange, const struct json *frame);

	/* The last call. `response` is NULL if the upstream was lost, or closed, first. */
	void (*done)(struct exchange *exchange, const struct json *response);

	TAILQ_ENTRY(exchange) entry;
	int64_t id;
};

struct upstream_user {
	LIST_ENTRY(upstream_user) entry;
	struct upstream *upstream;

	/* After the exchanges have ended. It must call upstream_leave(). */
	void (*lost)(struct upstream_user *user);
};

/*
 * Takes over a socket. If that is -1, the upstream is lost at once, for the `cause`. A frame that
 * is larger than the remote supervisor's `max_output` allows loses it too.
 */
struct upstream *upstream_open(int socket, size_t max_output, const char *cause);

/* An upstream is closed when its last user leaves. */
void upstream_join(struct upstream *upstream, struct upstream_user *user);
void upstream_leave(struct upstream_user *user);

/* Gives the buffer to add members to. `exchange` is NULL for an answer, which has no id. */
struct buf *upstream_begin(struct upstream *upstream, const char *type, struct exchange *exchange);
void upstream_send(struct upstream *upstream);

/* While it is paused, what is sent stays here. */
void upstream_pause(struct upstream *upstream, bool paused);

/* No more is heard of it. */
void upstream_forget(struct upstream *upstream, struct exchange *exchange);

/* Reads no more until that client has read what it has been sent. */
void upstream_wait_for(struct upstream *upstream, struct connection *slow);
bool upstream_is_waiting(const struct upstream *upstream);

/* Has it lost, from the loop. */
void upstream_cut(struct upstream *upstream, const char *cause);
const char *upstream_cause(const struct upstream *upstream);
