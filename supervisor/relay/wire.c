#include "supervisor/relay/wire.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "protocol/errand.h"

#define READ_SIZE (64 * KIB)

/* Its ids and ours differ in length, so a frame at its cap may be a little over ours. */
#define CAP_MARGIN (4 * KIB)

/* Each cell there has at most MAX_ERRANDS questions open. */
#define MAX_UNREAD_ANSWERS 65536

struct wire {
	LIST_HEAD(, wire_user) users;
	TAILQ_HEAD(, exchange) exchanges;
	ev_io reader, writer;
	ev_timer ending;
	struct watch resume;
	struct line_reader lines;
	struct buf out;
	uint64_t sent;      /* bytes, before those in `out` */
	struct buf answers; /* where each one that is in `out` starts, as a uint64_t like `sent` */
	int64_t last_id;
	bool is_paused;
	char *cause; /* set once it is lost or closed */
};

void
wire_cut(struct wire *wire, const char *cause)
{
	if (wire->cause)
		return;
	wire->cause = xstrdup(cause);
	/* What a last user has just said may still get through. */
	if (wire->reader.fd >= 0 && !wire->is_paused)
		(void)buf_flush(&wire->out, wire->reader.fd);
	ev_io_stop(EV_DEFAULT, &wire->reader);
	ev_io_stop(EV_DEFAULT, &wire->writer);
	watch_cancel(&wire->resume);
	fd_close(&wire->reader.fd);
	ev_timer_start(EV_DEFAULT, &wire->ending);
}

const char *
wire_cause(const struct wire *wire)
{
	return wire->cause;
}

static void
on_ending(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	struct wire *wire = CONTAINER_OF(timer, struct wire, ending);

	while (!TAILQ_EMPTY(&wire->exchanges) || !LIST_EMPTY(&wire->users)) {
		struct exchange *exchange = TAILQ_FIRST(&wire->exchanges);

		if (exchange) {
			wire_forget(wire, exchange);
			exchange->done(exchange, NULL);
		} else {
			LIST_FIRST(&wire->users)->lost(LIST_FIRST(&wire->users));
		}
	}
	ev_clear_pending(EV_DEFAULT, &wire->writer);
	line_reader_free(&wire->lines);
	buf_free(&wire->out);
	buf_free(&wire->answers);
	free(wire->cause);
	free(wire);
}

static void
take_line(struct wire *wire, const struct line *line)
{
	/* These are only passed on, and parsed they could take hundreds of megabytes. */
	static const char *const bulky[] = {"result_data", "result_metadata", "cells", NULL};
	static const struct json_rules rules = {2 * MAX_ERRAND_VALUES, .opaque = bulky};
	struct buf why = {0};
	struct json *frame = line->text ? json_parse(line->text, line->len, &rules, &why) : NULL;
	int64_t id = json_integer(json_get(frame, "id"), 0);
	struct exchange *exchange;

	TAILQ_FOREACH (exchange, &wire->exchanges, entry)
		if (exchange->id == id)
			break;
	if (!json_string(json_get(frame, "type"))) {
		wire_cut(wire, line->text ? "it sent something that is not a frame"
		                          : "it sent a frame over the cap");
	} else if (exchange && json_equals(json_get(frame, "type"), "response")) {
		wire_forget(wire, exchange);
		exchange->done(exchange, frame);
	} else if (exchange && exchange->frame) {
		exchange->frame(exchange, frame);
	}
	json_free(frame);
	buf_free(&why);
}

static void
on_readable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	static char bytes[READ_SIZE];
	struct wire *wire = CONTAINER_OF(watcher, struct wire, reader);
	ssize_t got = read(watcher->fd, bytes, sizeof(bytes));
	const char *data = bytes;
	size_t left = MAX(got, 0);
	struct line line;

	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
		wire_cut(wire, "the connection was closed");
	while (!wire->cause && line_reader_next(&wire->lines, &data, &left, &line))
		take_line(wire, &line);
}

static void
note_sent(struct wire *wire, size_t bytes)
{
	uint64_t start;

	wire->sent += bytes;
	for (; wire->answers.len > 0; buf_consume(&wire->answers, sizeof(start))) {
		memcpy(&start, wire->answers.data, sizeof(start));
		if (start >= wire->sent)
			break;
	}
}

static void
on_writable(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
	struct wire *wire = CONTAINER_OF(watcher, struct wire, writer);
	size_t before = wire->out.len;

	if (wire->is_paused) {
		ev_io_stop(loop, watcher);
		return;
	}
	/* One that has stopped reading may yet have said why, so only a read finds it lost. */
	if (wire->cause || !buf_flush(&wire->out, watcher->fd))
		buf_free(&wire->out);
	note_sent(wire, before - wire->out.len);
	if (wire->out.len > 0)
		ev_io_start(loop, watcher);
	else
		ev_io_stop(loop, watcher);
}

struct wire *
wire_open(int socket, size_t max_output, const char *cause)
{
	struct wire *wire = xcalloc(1, sizeof(*wire));

	TAILQ_INIT(&wire->exchanges);
	wire->lines.cap = max_frame_bytes(max_output) + CAP_MARGIN;
	ev_io_init(&wire->reader, on_readable, socket, EV_READ);
	ev_io_init(&wire->writer, on_writable, socket, EV_WRITE);
	ev_timer_init(&wire->ending, on_ending, 0, 0);
	if (socket < 0)
		wire_cut(wire, cause);
	else
		ev_io_start(EV_DEFAULT, &wire->reader);
	return wire;
}

void
wire_join(struct wire *wire, struct wire_user *user)
{
	user->wire = wire;
	LIST_INSERT_HEAD(&wire->users, user, entry);
}

void
wire_leave(struct wire_user *user)
{
	struct wire *wire = user->wire;

	if (!wire)
		return;
	user->wire = NULL;
	LIST_REMOVE(user, entry);
	if (LIST_EMPTY(&wire->users))
		wire_cut(wire, "it is no longer needed");
}

struct buf *
wire_begin(struct wire *wire, const char *type, struct exchange *exchange)
{
	uint64_t start = wire->sent + wire->out.len;

	if (!exchange)
		buf_add(&wire->answers, &start, sizeof(start));
	if (wire->answers.len / sizeof(start) > MAX_UNREAD_ANSWERS)
		wire_cut(wire, "it asks questions, and does not read the answers");
	buf_add_char(&wire->out, '{');
	json_put_string(&wire->out, "type", type);
	if (exchange) {
		json_put_integer(&wire->out, "id", exchange->id = ++wire->last_id);
		TAILQ_INSERT_TAIL(&wire->exchanges, exchange, entry);
	}
	return &wire->out;
}

void
wire_send(struct wire *wire)
{
	buf_add(&wire->out, "}\n", 2);
	ev_feed_event(EV_DEFAULT, &wire->writer, EV_CUSTOM);
}

void
wire_pause(struct wire *wire, bool paused)
{
	wire->is_paused = paused;
	ev_feed_event(EV_DEFAULT, &wire->writer, EV_CUSTOM);
}

void
wire_forget(struct wire *wire, struct exchange *exchange)
{
	TAILQ_REMOVE(&wire->exchanges, exchange, entry);
}

static void
on_resume(struct watch *watch)
{
	ev_io_start(EV_DEFAULT, &CONTAINER_OF(watch, struct wire, resume)->reader);
}

void
wire_wait_for(struct wire *wire, struct connection *slow)
{
	if (wire->cause)
		return;
	ev_io_stop(EV_DEFAULT, &wire->reader);
	connection_watch(slow, CONNECTION_DRAINED, &wire->resume, on_resume);
}

bool
wire_is_waiting(const struct wire *wire)
{
	return wire->resume.fire;
}
