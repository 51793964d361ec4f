/*
 * A kernel's five ZeroMQ sockets. Only authentic messages that are not replays are returned; others
 * are logged and dropped. No send waits for a front end, and a thread answers the heartbeat.
 */
#pragma once

#include <zmq.h>

#include "client/jupyter/endpoints.h"
#include "client/jupyter/message.h"

#define MESSAGING_VERSION "5.3"
#define NO_PARENT "{}"

struct channels;

struct request {
	struct message message;
	enum channel channel;
	char *parent;     /* its header as JSON, for the messages that follow from it */
	struct buf fault; /* why the message has no content */

	bool is_numbered; /* a cell that is counted, and kept in the history */

	/* For queue.c. */
	struct request *next;
	bool follows_failure;
};

/* Reports a failure, and gives NULL. */
struct channels *channels_open(const char *connection_file);
void channels_close(struct channels *channels);

/* An item for zmq_poll(), which is ready when channels_receive() has something to read. */
zmq_pollitem_t channels_item(const struct channels *channels, enum channel channel);

/* Waits up to `timeout_ms` for IOPub's first subscriber. */
void channels_await_subscriber(const struct channels *channels, long timeout_ms);

/* NULL if there is no message, or it was dropped. Everything received on IOPub is dropped. */
struct request *channels_receive(struct channels *channels, enum channel channel);
void request_free(struct request *request);

/*
 * Whether front ends are so far behind that the session's output should be left unread. If they
 * then read nothing for some seconds, this is false again, and large messages are dropped.
 */
bool channels_are_congested(struct channels *channels);

/* Begins a message, and returns the buffer that the members of its content go in. */
struct buf *channels_begin(struct channels *channels);

/* For that message: its metadata, if this is an object; and a further binary buffer, to fill. */
void channels_set_metadata(struct channels *channels, const struct json *metadata);
struct buf *channels_add_buffer(struct channels *channels);

/* Each of these sends that message. `parent` is a header as JSON, or NO_PARENT. */
void channels_publish(struct channels *channels, const char *parent, const char *type);
void channels_reply(struct channels *channels, const struct request *request);

/* Sends an `input_request` to the request's sender. False if its stdin socket is not connected. */
bool channels_ask(struct channels *channels, const struct request *request);
