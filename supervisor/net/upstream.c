#include "supervisor/net/upstream.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "protocol/json_write.h"
#include "protocol/worker_call.h"
#include "supervisor/config/settings.h"

#define READ_SIZE (64 * KIB)

/* The peer's ids and ours differ in length, so a frame at the peer's cap may exceed our cap. */
#define CAP_MARGIN (4 * KIB)

/* Each remote cell has at most MAX_WORKER_CALLS questions open. */
#define MAX_UNREAD_ANSWERS 65536

/* The keepalive's timeout is counted in this many steps. After the first, a probe is sent. */
#define SILENCE_STEPS 5

/* A client whose frames the remote supervisor has been asked to pause. */
struct paused_client {
	LIST_ENTRY(paused_client) entry;
	struct upstream *upstream;
	int64_t serial;
	struct watch drained;
};

struct upstream {
	LIST_HEAD(, upstream_user) users;
	TAILQ_HEAD(, exchange) exchanges;
	ev_io reader, writer;
	ev_timer ending;
	LIST_HEAD(, paused_client) paused;
	struct watch resume; /* set while nothing at all is read */
	struct deadline keepalive;
	unsigned silent_steps;
	struct line_reader lines;
	struct buf out;
	uint64_t sent;      /* bytes, before those in `out` */
	struct buf answers; /* where each answer in `out` starts, as a uint64_t like `sent` */
	int64_t last_id;

	char *cause; /* set once the upstream is lost or closed */
};

static void
forget_paused(struct paused_client *client)
{
	watch_cancel(&client->drained);
	LIST_REMOVE(client, entry);
	free(client);
}

void
upstream_cut(struct upstream *upstream, const char *cause)
{
	if (upstream->cause)
		return;
	upstream->cause = xstrdup(cause);
	/* Try to send what the last user has just written. */
	if (upstream->reader.fd >= 0)
		(void)buf_flush(&upstream->out, upstream->reader.fd);
	ev_io_stop(EV_DEFAULT, &upstream->reader);
	ev_io_stop(EV_DEFAULT, &upstream->writer);
	watch_cancel(&upstream->resume);
	deadline_stop(&upstream->keepalive);
	for (struct paused_client *client, *next = LIST_FIRST(&upstream->paused);
	     (client = next);) {
		next = LIST_NEXT(client, entry);
		forget_paused(client);
	}
	fd_close(&upstream->reader.fd);
	ev_timer_start(EV_DEFAULT, &upstream->ending);
}

const char *
upstream_cause(const struct upstream *upstream)
{
	return upstream->cause;
}

static void
on_ending(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	struct upstream *upstream = CONTAINER_OF(timer, struct upstream, ending);

	while (!TAILQ_EMPTY(&upstream->exchanges) || !LIST_EMPTY(&upstream->users)) {
		struct exchange *exchange = TAILQ_FIRST(&upstream->exchanges);

		if (exchange) {
			upstream_forget(upstream, exchange);
			exchange->done(exchange, NULL);
		} else {
			LIST_FIRST(&upstream->users)->lost(LIST_FIRST(&upstream->users));
		}
	}
	ev_clear_pending(EV_DEFAULT, &upstream->writer);
	line_reader_free(&upstream->lines);
	buf_free(&upstream->out);
	buf_free(&upstream->answers);
	free(upstream->cause);
	free(upstream);
}

/* An id is "CLIENT:NUMBER", so that a `flow` request can name all of one client's requests. */
static int64_t
exchange_number(const struct json *id)
{
	const char *colon = strchr(json_string(id) ?: "", ':');

	return colon ? strtoll(colon + 1, NULL, 10) : 0;
}

/* Answers a cell whose request was abandoned, and which would otherwise wait for ever. */
static void
decline_question(struct upstream *upstream, const struct json *frame)
{
	bool is_input = json_equals(json_get(frame, "type"), "input_request");
	struct buf *out =
	    upstream_begin(upstream, is_input ? "input_response" : "host_response", NULL);

	json_put_integer(out, "call", json_integer(json_get(frame, "call"), 0));
	if (!is_input)
		json_put_string(out, "error", "no client is there to answer");
	upstream_send(upstream);
}

static void
take_line(struct upstream *upstream, const struct line *line)
{
	/* These members are only passed on. Parsed, they could take hundreds of megabytes. */
	static const char *const bulky[] = {
	    "data",        "metadata",        "args",  "kwargs", "result",
	    "result_data", "result_metadata", "cells", NULL};
	static const struct json_rules rules = {2 * MAX_WORKER_CALL_VALUES, .opaque = bulky,
	                                        .lax_opaque = true};
	struct buf why = {0};
	struct json *frame = line->text ? json_parse(line->text, line->len, &rules, &why) : NULL;
	int64_t id = exchange_number(json_get(frame, "id"));
	struct exchange *exchange;

	TAILQ_FOREACH (exchange, &upstream->exchanges, entry)
		if (exchange->id == id)
			break;
	if (!json_string(json_get(frame, "type"))) {
		upstream_cut(upstream, line->text ? "it sent something that is not a frame"
		                                  : "it sent a frame over the cap");
	} else if (exchange && json_equals(json_get(frame, "type"), "response")) {
		upstream_forget(upstream, exchange);
		exchange->done(exchange, frame);
	} else if (exchange && exchange->frame) {
		exchange->frame(exchange, frame);
	} else if (!exchange && json_is_integer(json_get(frame, "call"))) {
		decline_question(upstream, frame);
	}
	json_free(frame);
	buf_free(&why);
}

static void
on_readable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	static char bytes[READ_SIZE];
	struct upstream *upstream = CONTAINER_OF(watcher, struct upstream, reader);
	ssize_t got = read(watcher->fd, bytes, sizeof(bytes));
	const char *data = bytes;
	size_t left = MAX(got, 0);
	struct line line;

	if (got > 0)
		upstream->silent_steps = 0;
	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
		upstream_cut(upstream, "the connection was closed");
	while (!upstream->cause && line_reader_next(&upstream->lines, &data, &left, &line))
		take_line(upstream, &line);
}

static void
note_sent(struct upstream *upstream, size_t bytes)
{
	uint64_t start;

	upstream->sent += bytes;
	for (; upstream->answers.len > 0; buf_consume(&upstream->answers, sizeof(start))) {
		memcpy(&start, upstream->answers.data, sizeof(start));
		if (start >= upstream->sent)
			break;
	}
}

static void
on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
	struct upstream *upstream = CONTAINER_OF(watcher, struct upstream, writer);
	size_t before = upstream->out.len;

	/* Room in a socket that was full means that the peer is reading. */
	if (events & EV_WRITE)
		upstream->silent_steps = 0;
	/* A failed write does not lose the upstream: the peer's reason may still be unread. */
	if (upstream->cause || !buf_flush(&upstream->out, watcher->fd))
		buf_free(&upstream->out);
	note_sent(upstream, before - upstream->out.len);
	if (upstream->out.len > 0)
		ev_io_start(loop, watcher);
	else
		ev_io_stop(loop, watcher);
}

static struct exchange *
first_timed(const struct upstream *upstream)
{
	struct exchange *exchange;

	TAILQ_FOREACH (exchange, &upstream->exchanges, entry)
		if (!exchange->is_late)
			break;
	return exchange;
}

static void
on_keepalive(struct deadline *deadline)
{
	struct upstream *upstream = CONTAINER_OF(deadline, struct upstream, keepalive);
	int64_t last = upstream->last_id;
	struct exchange *exchange;

	if (!first_timed(upstream))
		deadline_stop(deadline);
	if (!first_timed(upstream) || upstream_is_waiting(upstream)) {
		upstream->silent_steps = 0;
	} else if (++upstream->silent_steps == 2) {
		upstream_begin_unanswered(upstream, "hello");
		upstream_send(upstream);
	} else if (upstream->silent_steps > SILENCE_STEPS) {
		upstream->silent_steps = 0;
		while ((exchange = first_timed(upstream)) && exchange->id <= last) {
			upstream_forget(upstream, exchange);
			exchange->done(exchange, NULL);
		}
	}
}

void
upstream_keep_alive(struct upstream *upstream, double seconds)
{
	if (!first_timed(upstream))
		upstream->silent_steps = 0;
	if (!upstream->cause && deadline_left(&upstream->keepalive) == 0)
		deadline_set(&upstream->keepalive, seconds / SILENCE_STEPS);
}

struct upstream *
upstream_open(int socket, size_t max_output, const char *cause)
{
	struct upstream *upstream = xcalloc(1, sizeof(*upstream));

	TAILQ_INIT(&upstream->exchanges);
	upstream->lines.cap = max_frame_bytes(max_output) + CAP_MARGIN;
	ev_io_init(&upstream->reader, on_readable, socket, EV_READ);
	ev_io_init(&upstream->writer, on_writable, socket, EV_WRITE);
	ev_timer_init(&upstream->ending, on_ending, 0, 0);
	deadline_init(&upstream->keepalive, on_keepalive);
	if (socket < 0)
		upstream_cut(upstream, cause);
	else
		ev_io_start(EV_DEFAULT, &upstream->reader);
	return upstream;
}

void
upstream_join(struct upstream *upstream, struct upstream_user *user)
{
	user->upstream = upstream;
	LIST_INSERT_HEAD(&upstream->users, user, entry);
}

void
upstream_leave(struct upstream_user *user)
{
	struct upstream *upstream = user->upstream;

	if (!upstream)
		return;
	user->upstream = NULL;
	LIST_REMOVE(user, entry);
	if (LIST_EMPTY(&upstream->users))
		upstream_cut(upstream, "it is no longer needed");
}

static void
put_id(struct buf *out, const char *key, const struct exchange *exchange)
{
	buf_printf(out, ",\"%s\":\"%" PRId64 ":%" PRId64 "\"", key, exchange->client, exchange->id);
}

struct buf *
upstream_begin(struct upstream *upstream, const char *type, struct exchange *exchange)
{
	uint64_t start = upstream->sent + upstream->out.len;

	if (!exchange)
		buf_add(&upstream->answers, &start, sizeof(start));
	if (upstream->answers.len / sizeof(start) > MAX_UNREAD_ANSWERS)
		upstream_cut(upstream, "it asks questions, and does not read the answers");
	buf_add_char(&upstream->out, '{');
	json_put_string(&upstream->out, "type", type);
	if (exchange) {
		exchange->id = ++upstream->last_id;
		put_id(&upstream->out, "id", exchange);
		TAILQ_INSERT_TAIL(&upstream->exchanges, exchange, entry);
	}
	return &upstream->out;
}

void
upstream_send(struct upstream *upstream)
{
	buf_add(&upstream->out, "}\n", 2);
	ev_feed_event(EV_DEFAULT, &upstream->writer, EV_CUSTOM);
}

struct buf *
upstream_begin_unanswered(struct upstream *upstream, const char *type)
{
	struct buf *out = upstream_begin(upstream, type, NULL);

	json_put_integer(out, "id", 0);
	return out;
}

void
upstream_abandon(struct upstream *upstream, const struct exchange *exchange)
{
	put_id(upstream_begin_unanswered(upstream, "abandon"), "request", exchange);
	upstream_send(upstream);
}

void
upstream_forget(struct upstream *upstream, struct exchange *exchange)
{
	TAILQ_REMOVE(&upstream->exchanges, exchange, entry);
}

void
upstream_await_late(struct upstream *upstream, struct exchange *exchange)
{
	exchange->is_late = true;
	TAILQ_INSERT_TAIL(&upstream->exchanges, exchange, entry);
}

static void
on_resume(struct watch *watch)
{
	ev_io_start(EV_DEFAULT, &CONTAINER_OF(watch, struct upstream, resume)->reader);
}

static void
send_flow(struct upstream *upstream, int64_t serial, bool is_paused)
{
	struct buf *out = upstream_begin_unanswered(upstream, "flow");

	buf_printf(out, ",\"prefix\":\"%" PRId64 ":\"", serial);
	json_put_bool(out, "paused", is_paused);
	upstream_send(upstream);
}

static void
on_client_drained(struct watch *watch)
{
	struct paused_client *client = CONTAINER_OF(watch, struct paused_client, drained);
	struct upstream *upstream = client->upstream;
	int64_t serial = client->serial;

	forget_paused(client);
	send_flow(upstream, serial, false);
}

bool
upstream_is_paused_for(const struct upstream *upstream, const struct connection *connection)
{
	const struct paused_client *client;

	LIST_FOREACH (client, &upstream->paused, entry)
		if (client->serial == connection->serial)
			return true;
	return false;
}

void
upstream_throttle_client(struct upstream *upstream, struct connection *connection, size_t bytes)
{
	if (upstream->cause || connection->out.len < bytes)
		return;
	if (!upstream_is_paused_for(upstream, connection)) {
		struct paused_client *client = xcalloc(1, sizeof(*client));

		*client =
		    (struct paused_client){.upstream = upstream, .serial = connection->serial};
		LIST_INSERT_HEAD(&upstream->paused, client, entry);
		connection_watch(connection, CONNECTION_DRAINED, &client->drained,
		                 on_client_drained);
		send_flow(upstream, connection->serial, true);
	}
	/*
	 * A correct peer sends at most the rest of one cell after the pause. A peer that goes on,
	 * as the first release does, is not read at all until the client has caught up.
	 */
	if (connection->out.len >=
	    2 * MAX_BACKLOG_BYTES + 3 * max_frame_bytes(settings.max_output)) {
		ev_io_stop(EV_DEFAULT, &upstream->reader);
		connection_watch(connection, CONNECTION_DRAINED, &upstream->resume, on_resume);
	}
}

bool
upstream_is_waiting(const struct upstream *upstream)
{
	return upstream->resume.fire;
}
