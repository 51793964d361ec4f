/*
 * One client's connection: lines come in, and bytes go out. This module bounds the memory that a
 * client can make the supervisor use. A connection is freed once the client has gone and its
 * requests are answered. Freeing and callbacks happen from the loop, never inside these functions.
 */
#pragma once

#include <ev.h>
#include <sys/queue.h>

#include "common/strlist.h"
#include "protocol/lines.h"
#include "supervisor/base/deadline.h"

/* Past these limits, reading pauses until the client reads, or some requests are answered. */
#define MAX_BACKLOG_BYTES (16 * MIB)
#define MAX_OPEN_REQUESTS 16384
#define MAX_OPEN_REQUEST_BYTES (32 * MIB)

enum role {
	ROLE_CLIENT = 1,
	ROLE_ADMIN = 2,
	ROLE_OWNER = ROLE_CLIENT | ROLE_ADMIN
};

enum connection_event {
	CONNECTION_DRAINED, /* all that was queued is sent, or can never be */
	CONNECTION_INPUT_ENDED,
	CONNECTION_GONE,
	CONNECTION_EVENTS
};

/* A one-shot subscription to a connection's event. All zeros is a watch that is not set. */
struct watch {
	LIST_ENTRY(watch) entry;
	void (*fire)(struct watch *watch);
};

struct connection;
typedef void line_handler(struct connection *connection, const struct line *line);

struct connection {
	enum role role;
	pid_t peer;
	int64_t serial;        /* from 1, and never reused */
	struct strlist paused; /* id prefixes of paused requests, as JSON: see requests/flow.c */
	struct buf out;        /* append, then call connection_flush() */
	size_t reserved; /* counts as backlog: room for answers that will come from upstream */
	bool input_ended;
	bool refusing; /* the open requests are at the limit and stalled, so more are refused */
	LIST_HEAD(, call) calls;
	int64_t last_call;

	/* The rest is private. */
	LIST_ENTRY(connection) entry;
	line_handler *handle;
	ev_io reader, writer;
	struct deadline stall_timer;
	ev_timer hangup_timer;
	struct line_reader lines;
	struct buf unread;
	size_t open_requests, open_request_bytes;
	LIST_HEAD(watches, watch) watches[CONNECTION_EVENTS];
	bool output_closed, gone;
};

/* Takes over the descriptors, which may be the same. `out_fd` is non-blocking. */
struct connection *connection_open(int in_fd, int out_fd, enum role role, line_handler *handle);

/* A connection whose client has always been gone, for the supervisor's own requests. */
struct connection *connection_nobody(void);

/* Sends `out` before the loop next waits. */
void connection_flush(struct connection *connection);

/* Count a request of `bytes` against the limits, from its arrival until its response. */
void connection_add_request(struct connection *connection, size_t bytes);
void connection_remove_request(struct connection *connection, size_t bytes);

void connection_watch(struct connection *connection, enum connection_event event,
                      struct watch *watch, void (*fire)(struct watch *watch));
void watch_cancel(struct watch *watch);

size_t connections_count(void);

/* When a client last left, by ev_now(). */
double connections_last_departure(void);

/* Whether every line that has arrived is answered, and every answer sent. */
bool connections_settled(void);
