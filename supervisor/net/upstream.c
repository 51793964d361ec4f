#include "supervisor/net/upstream.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "protocol/worker_call.h"

#define READ_SIZE (64 * KIB)

/* Its ids and ours differ in length, so a frame at its cap may be a little over ours. */
#define CAP_MARGIN (4 * KIB)

/* Each cell there has at most MAX_WORKER_CALLS questions open. */
#define MAX_UNREAD_ANSWERS 65536

struct upstream {
	LIST_HEAD(, upstream_user) users;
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
upstream_cut(struct upstream *upstream, const char *cause)
{
	if (upstream->cause)
		return;
	upstream->cause = xstrdup(cause);
	/* What a last user has just said may still get through. */
	if (upstream->reader.fd >= 0 && !upstream->is_paused)
		(void)buf_flush(&upstream->out, upstream->reader.fd);
	ev_io_stop(EV_DEFAULT, &upstream->reader);
	ev_io_stop(EV_DEFAULT, &upstream->writer);
	watch_cancel(&upstream->resume);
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

static void
take_line(struct upstream *upstream, const struct line *line)
{
	/* These are only passed on, and parsed they could take hundreds of megabytes. */
	static const char *const bulky[] = {
	    "data",        "metadata",        "args",  "kwargs", "result",
	    "result_data", "result_metadata", "cells", NULL};
	static const struct json_rules rules = {2 * MAX_WORKER_CALL_VALUES, .opaque = bulky,
	                                        .lax_opaque = true};
	struct buf why = {0};
	struct json *frame = line->text ? json_parse(line->text, line->len, &rules, &why) : NULL;
	int64_t id = json_integer(json_get(frame, "id"), 0);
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
on_writable(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
	struct upstream *upstream = CONTAINER_OF(watcher, struct upstream, writer);
	size_t before = upstream->out.len;

	if (upstream->is_paused) {
		ev_io_stop(loop, watcher);
		return;
	}
	/* One that has stopped reading may yet have said why, so only a read finds it lost. */
	if (upstream->cause || !buf_flush(&upstream->out, watcher->fd))
		buf_free(&upstream->out);
	note_sent(upstream, before - upstream->out.len);
	if (upstream->out.len > 0)
		ev_io_start(loop, watcher);
	else
		ev_io_stop(loop, watcher);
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
		json_put_integer(&upstream->out, "id", exchange->id = ++upstream->last_id);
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

void
upstream_pause(struct upstream *upstream, bool paused)
{
	upstream->is_paused = paused;
	ev_feed_event(EV_DEFAULT, &upstream->writer, EV_CUSTOM);
}

void
upstream_forget(struct upstream *upstream, struct exchange *exchange)
{
	TAILQ_REMOVE(&upstream->exchanges, exchange, entry);
}

static void
on_resume(struct watch *watch)
{
	ev_io_start(EV_DEFAULT, &CONTAINER_OF(watch, struct upstream, resume)->reader);
}

void
upstream_wait_for(struct upstream *upstream, struct connection *slow)
{
	if (upstream->cause)
		return;
	ev_io_stop(EV_DEFAULT, &upstream->reader);
	connection_watch(slow, CONNECTION_DRAINED, &upstream->resume, on_resume);
}

bool
upstream_is_waiting(const struct upstream *upstream)
{
	return upstream->resume.fire;
}
