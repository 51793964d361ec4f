/*
 * A connection to another supervisor, on which this supervisor is the client. Nothing that the
 * peer sends is trusted. The requests of many clients share an upstream, each client with its own
 * flow control.
 */
#pragma once

#include "supervisor/net/connection.h"

struct upstream;

/* One request on an upstream. The caller sets the first three members. */
struct exchange {
	/* A frame before the response; may be NULL. Both callbacks come from the loop. */
	void (*frame)(struct exchange *exchange, const struct json *frame);
	/*
	 * The last callback. `response` is NULL if the peer timed out, or if the upstream was lost
	 * or closed first, and then upstream_cause() says why.
	 */
	void (*done)(struct exchange *exchange, const struct json *response);
	int64_t client; /* the `serial` of the connection that gets the frames, or 0 */
	TAILQ_ENTRY(exchange) entry;
	int64_t id;
	bool is_late;
};

struct upstream_user {
	LIST_ENTRY(upstream_user) entry;
	struct upstream *upstream;
	/* Called after the exchanges have ended. Must call upstream_leave(). */
	void (*lost)(struct upstream_user *user);
};

/*
 * Takes over a socket. If `socket` is -1, the upstream is lost at once, with `cause`. The upstream
 * is also lost if the peer sends a frame that is larger than its `max_output` allows.
 */
struct upstream *upstream_open(int socket, size_t max_output, const char *cause);

/* An upstream is closed when its last user leaves. */
void upstream_join(struct upstream *upstream, struct upstream_user *user);
void upstream_leave(struct upstream_user *user);

/* These give the buffer to add members to. `exchange` is NULL for an answer, which has no id. */
struct buf *upstream_begin(struct upstream *upstream, const char *type, struct exchange *exchange);
struct buf *upstream_begin_unanswered(struct upstream *upstream, const char *type);
void upstream_send(struct upstream *upstream);

/* Tells the peer that the exchange's client has gone. An older peer's refusal is ignored. */
void upstream_abandon(struct upstream *upstream, const struct exchange *exchange);

/* The exchange gets no more callbacks. */
void upstream_forget(struct upstream *upstream, struct exchange *exchange);

/*
 * Call before each exchange begins. While exchanges are open, a silent peer is probed. If the peer
 * sends nothing for `seconds`, or a fifth more, the exchanges end, and the upstream stays open.
 */
void upstream_keep_alive(struct upstream *upstream, double seconds);

/* Reopens an exchange that has just timed out, now with no time limit. */
void upstream_await_late(struct upstream *upstream, struct exchange *exchange);

/* After passing frames to a client: pauses that client's frames if it is `bytes` behind. */
void upstream_throttle_client(struct upstream *upstream, struct connection *connection,
                              size_t bytes);
bool upstream_is_paused_for(const struct upstream *upstream, const struct connection *connection);

/* Whether reading has stopped, because the peer ignored a pause. */
bool upstream_is_waiting(const struct upstream *upstream);

/* Marks the upstream as lost. The callbacks come later, from the loop. */
void upstream_cut(struct upstream *upstream, const char *cause);

/* NULL until the upstream is lost. */
const char *upstream_cause(const struct upstream *upstream);
