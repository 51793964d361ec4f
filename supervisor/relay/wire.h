/* A connection to another supervisor, on which we are the client. Nothing it sends is trusted. */
#pragma once

#include "protocol/json_write.h"
#include "protocol/requests.h"
#include "supervisor/net/connection.h"

/* One request on a wire. The caller sets the callbacks, which are called from the loop. */
struct exchange {
	/* A frame before the response; may be NULL. */
	void (*frame)(struct exchange *exchange, const struct json *frame);

	/* The last call. `response` is NULL if the wire was lost, or closed, first. */
	void (*done)(struct exchange *exchange, const struct json *response);

	TAILQ_ENTRY(exchange) entry;
	int64_t id;
};

struct wire_user {
	LIST_ENTRY(wire_user) entry;
	struct wire *wire;

	/* After the exchanges have ended. It must call wire_leave(). */
	void (*lost)(struct wire_user *user);
};

/*
 * Takes over a socket. If that is -1, the wire is lost at once, for the `cause`. A frame that is
 * larger than the far side's `max_output` allows loses it too.
 */
struct wire *wire_open(int socket, size_t max_output, const char *cause);

/* A wire is closed when its last user leaves. */
void wire_join(struct wire *wire, struct wire_user *user);
void wire_leave(struct wire_user *user);

/* Gives the buffer to add members to. `exchange` is NULL for an answer, which has no id. */
struct buf *wire_begin(struct wire *wire, const char *type, struct exchange *exchange);
void wire_send(struct wire *wire);

/* While it is paused, what is sent stays here. */
void wire_pause(struct wire *wire, bool paused);

/* No more is heard of it. */
void wire_forget(struct wire *wire, struct exchange *exchange);

/* Reads no more until that client has read what it has been sent. */
void wire_wait_for(struct wire *wire, struct connection *slow);
bool wire_is_waiting(const struct wire *wire);

/* Has it lost, from the loop. */
void wire_cut(struct wire *wire, const char *cause);
const char *wire_cause(const struct wire *wire);
