/*
 * A request that has yet to be answered. Frames are written straight into the connection's buffer,
 * one at a time, between a _begin() and its _end(), which enforces the frame cap. Ending the
 * response frees the request, so each request gets exactly one response.
 */
#pragma once

#include "protocol/errors.h"
#include "supervisor/net/connection.h"

struct request {
	struct connection *connection;
	const struct request_type *type; /* see session/request_type.h */
	struct json *frame;

	/* For the session that has queued the request. */
	TAILQ_ENTRY(request) entry;
	enum error_code pending_error; /* if set, the request fails with this in its turn */
	char *pending_message;
	struct run *run;  /* of a cell or a query, once the run exists */
	char *checkpoint; /* that the request has taken, or is to restore */
	char *workspace;  /* the canonical path that a joining `open` names, once looked up */
	void (*answered)(void *context); /* if set, called after the response */
	void *context;
	bool was_remounted; /* the sandbox's mounts have been checked for this cell */
	bool was_protected; /* a protective copy has been tried for this cell */
	bool was_tracked;   /* the tracker has been told of this cell */
	bool was_undone;    /* for a `%undo` cell: the undo has been tried */
	bool was_offered;   /* for a `comm`: the kernel has it, ahead of its turn */
	bool was_declined;  /* then the kernel gave it back */
	bool created;       /* this `open` or `fork` created the session that queues it */

	/* The rest is private, except that a caller may raise `frame_cap`. */
	size_t frame_cap;
	char *id;
	size_t cost, frame_start;
	const char *frame_type;
};

TAILQ_HEAD(request_queue, request);

/* Removes the first request, and gives it; or NULL. */
struct request *request_queue_take(struct request_queue *queue);

/* `id` is JSON. Takes over `frame`, which may be NULL, and which came from `len` bytes. */
struct request *request_new(struct connection *connection, const char *id, struct json *frame,
                            size_t len);

const struct json *request_field(const struct request *request, const char *name);

/* A string field, or NULL. */
const char *request_string(const struct request *request, const char *name);

/* Whether a field is present and true. */
bool request_flag(const struct request *request, const char *name);

/* Sets the pending error, unless that is set already. */
void request_reject(struct request *request, enum error_code code, const char *message);

/*
 * How many bytes the request's reader has yet to read. A paused request counts as far behind. Watch
 * for CONNECTION_DRAINED, and then ask again.
 */
size_t request_backlog(const struct request *request);
bool request_is_paused(const struct request *request);

/* A one-shot subscription to the loss of a request's client. All zeros is one that is not set. */
struct client_watch {
	struct watch watch; /* for watch_cancel(), which must precede the response */
	const struct request *request;
	void (*fire)(struct client_watch *watch);
};

/* Fires when the connection has gone, or at request_abandon(). False if that has gone already. */
bool request_watch_client(const struct request *request, struct client_watch *watch,
                          void (*fire)(struct client_watch *watch));

/* Fires the watch of the connection's request with this id, which is JSON, if there is one. */
void request_abandon(struct connection *connection, const char *id);

/* These give the buffer to add members to. frame_begin() writes only `type` and `id`. */
struct buf *frame_begin(struct request *request, const char *type);
struct buf *response_begin(struct request *request);
struct buf *failure_begin(struct request *request); /* with `error` still open */
void frame_end(struct request *request);
void frame_end_numbered(struct request *request, int64_t seq);
void response_end(struct request *request);

/* The size that the open frame would have if it ended now; and a way to discard that frame. */
size_t frame_size(const struct request *request);
void frame_discard(struct request *request);

/* Writes `code` and `message` of the error that replaces a frame of `size` bytes. */
void frame_put_too_large(struct buf *out, size_t size, size_t cap);

/* These write a whole response. */
void request_succeed(struct request *request);
void request_fail(struct request *request, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3);

/* For a request that would have to wait, on a connection that is `refusing`. */
void request_fail_crowded(struct request *request);
