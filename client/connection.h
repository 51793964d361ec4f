/*
 * A connection to a supervisor: requests out, frames in. Returned frames are for json_free(). A
 * lost connection stays lost, and every later wait reports that at once.
 */
#pragma once

#include "client/response.h"
#include "common/strlist.h"
#include "protocol/lines.h"
#include "protocol/requests.h"

#define NO_DEADLINE 0.0

/* No frame says that a wait for the workspace is over, so its `progress` is shown for this long. */
#define PROGRESS_SHOWN_MS 1500

struct connection {
	int fd;
	struct buf out, in;
	struct line_reader reader;
	int64_t last_id, awaited_id;
	bool lost, shows_progress;
	const struct options *options; /* for finding the admin socket; or NULL */
	struct strlist features;       /* from `hello` */

	/* If set, connection_ask() gives it every frame of the other requests. */
	void (*take_other)(struct connection *connection, const struct json *frame);

	/* If not 0, a wait loses the connection after this much silence, and sets `timed_out`. */
	int timeout_ms;
	bool timed_out;

	/* A private supervisor, which ends with the connection. Otherwise 0 and -1. */
	pid_t child;
	int child_log;
};

enum wake {
	WAKE_FRAME,
	WAKE_SIGNAL,
	WAKE_INPUT,
	WAKE_DEADLINE,
	WAKE_LOST
};

/* Takes over a connected socket. */
void connection_init(struct connection *connection, int fd);
void connection_close(struct connection *connection);

bool connection_has_feature(const struct connection *connection, const char *feature);

/* Begins a request, and returns the buffer that its other fields go in. */
struct buf *connection_begin(struct connection *connection, const char *type);

/* The same for an answer to the supervisor, which has no id and gets no response. */
struct buf *connection_begin_answer(struct connection *connection, const char *type);

/* Ends the frame, and returns its id. What the socket does not take now goes during waits. */
int64_t connection_send(struct connection *connection);

/*
 * Waits for a frame, for an event of signals.h, or if `for_input` for standard input. A terminal
 * shows any `progress` frame until a response comes.
 */
enum wake connection_wait(struct connection *connection, bool for_input, struct json **frame);

/* The same, but until a time of clock_now(), which takes the place of `timeout_ms`. */
enum wake connection_wait_until(struct connection *connection, bool for_input, double deadline,
                                struct json **frame);

/*
 * For a caller with its own loop, which polls `fd` for input, and for output while `out` is not
 * empty. Neither blocks. connection_transfer() writes and reads what it can, and
 * connection_take_frame() returns a whole frame or NULL. connection_flush() only writes.
 */
void connection_flush(struct connection *connection);
void connection_transfer(struct connection *connection);
struct json *connection_take_frame(struct connection *connection);

/* The next response whose id is `least_id` or more. NULL after a loss or a stop signal. */
struct json *connection_await(struct connection *connection, int64_t least_id);

/* Sends the frame, and awaits its response. */
struct json *connection_ask(struct connection *connection);

/* Whether the response is a success. Reports a failure or a loss, but not a stop signal. */
bool connection_succeeded(struct connection *connection, const struct json *response);

/* Reports the lost connection, with the end of a private supervisor's log. Returns false. */
bool connection_report_loss(struct connection *connection);
