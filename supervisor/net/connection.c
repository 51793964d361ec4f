#include "supervisor/net/connection.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "supervisor/base/heap.h"
#include "supervisor/config/settings.h"

#define READ_SIZE (64 * KIB)

/* After a full queue stalls this long, requests are read and refused, so `interrupt` gets in. */
#define STALL_SECONDS 1.0

/* After end of file, only polling tells a client that waits from a client that has gone. */
#define HANGUP_POLL_SECONDS 0.2

static LIST_HEAD(, connection) connections;
static size_t connected;
static int64_t last_serial;
static double last_departure;

void
watch_cancel(struct watch *watch)
{
	if (watch->fire)
		LIST_REMOVE(watch, entry);
	watch->fire = NULL;
}

void
connection_watch(struct connection *connection, enum connection_event event, struct watch *watch,
                 void (*fire)(struct watch *watch))
{
	watch_cancel(watch);
	watch->fire = fire;
	LIST_INSERT_HEAD(&connection->watches[event], watch, entry);
}

/* Fires the event's watches. A watch that is set again as it fires waits for the next event. */
static void
fire_watches(struct connection *connection, enum connection_event event)
{
	struct watches due = LIST_HEAD_INITIALIZER(due);
	struct watch *watch;

	while ((watch = LIST_FIRST(&connection->watches[event]))) {
		LIST_REMOVE(watch, entry);
		LIST_INSERT_HEAD(&due, watch, entry);
	}
	while ((watch = LIST_FIRST(&due))) {
		void (*fire)(struct watch *) = watch->fire;

		watch_cancel(watch);
		fire(watch);
	}
}

static bool
is_queue_full(const struct connection *connection)
{
	return connection->open_requests >= MAX_OPEN_REQUESTS ||
	       connection->open_request_bytes >= MAX_OPEN_REQUEST_BYTES;
}

static bool
may_read(const struct connection *connection)
{
	return connection->out.len + connection->reserved < MAX_BACKLOG_BYTES &&
	       (!is_queue_full(connection) || connection->refusing);
}

/* Returns how many bytes were consumed. */
static size_t
handle_lines(struct connection *connection, const char *data, size_t len)
{
	struct line_reader *lines = &connection->lines;
	size_t left = len;
	struct line line;

	/* A reload may change the cap, but not for a line that has begun. */
	if (lines->complete || lines->len == 0)
		lines->cap = max_frame_bytes(settings.max_output);
	while (may_read(connection) && line_reader_next(lines, &data, &left, &line))
		connection->handle(connection, &line);
	return len - left;
}

static void
end_input(struct connection *connection)
{
	struct line line;

	if (line_reader_end(&connection->lines, &line))
		connection->handle(connection, &line);
	connection->input_ended = true;
	fire_watches(connection, CONNECTION_INPUT_ENDED);
	ev_timer_start(EV_DEFAULT, &connection->hangup_timer);
}

static void
disconnect(struct connection *connection)
{
	int in_fd = connection->reader.fd, out_fd = connection->writer.fd;

	connection->gone = connection->output_closed = true;
	ev_io_stop(EV_DEFAULT, &connection->reader);
	ev_io_stop(EV_DEFAULT, &connection->writer);
	deadline_stop(&connection->stall_timer);
	ev_timer_stop(EV_DEFAULT, &connection->hangup_timer);
	if (in_fd != out_fd)
		fd_close(&out_fd);
	fd_close(&in_fd);
	connected--;
	last_departure = ev_now(EV_DEFAULT);
	fire_watches(connection, CONNECTION_GONE);
}

static void
destroy(struct connection *connection)
{
	ev_clear_pending(EV_DEFAULT, &connection->writer);
	/* A watch that was set after the client had gone has never fired. */
	for (enum connection_event event = 0; event < CONNECTION_EVENTS; event++)
		while (!LIST_EMPTY(&connection->watches[event]))
			watch_cancel(LIST_FIRST(&connection->watches[event]));
	LIST_REMOVE(connection, entry);
	line_reader_free(&connection->lines);
	buf_free(&connection->unread);
	strlist_free(&connection->paused);
	buf_free(&connection->out);
	free(connection);
	heap_trim_soon();
}

static void
set_watching(ev_io *watcher, bool wanted)
{
	if (wanted && !ev_is_active(watcher))
		ev_io_start(EV_DEFAULT, watcher);
	else if (!wanted && ev_is_active(watcher))
		ev_io_stop(EV_DEFAULT, watcher);
}

/* Advances the connection's state, at the end of every callback. May free the connection. */
static void
advance(struct connection *connection)
{
	struct buf *out = &connection->out, *unread = &connection->unread;

	/* A client that cannot be written to may still have sent work for a named session. */
	if (connection->output_closed || !buf_flush(out, connection->writer.fd)) {
		connection->output_closed = true;
		buf_free(out);
	}
	if (!connection->gone)
		set_watching(&connection->writer, out->len > 0);
	if (out->len == 0)
		fire_watches(connection, CONNECTION_DRAINED);
	if (unread->len > 0)
		buf_consume(unread, handle_lines(connection, unread->data, unread->len));

	if (!connection->gone && connection->input_ended &&
	    (connection->output_closed || (connection->open_requests == 0 && out->len == 0)))
		disconnect(connection);
	if (connection->gone) {
		if (connection->open_requests == 0)
			destroy(connection);
		return;
	}
	set_watching(&connection->reader,
	             !connection->input_ended && unread->len == 0 && may_read(connection));
	if (is_queue_full(connection) && !connection->refusing &&
	    deadline_left(&connection->stall_timer) == 0)
		deadline_set(&connection->stall_timer, STALL_SECONDS);
}

static void
on_readable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	struct connection *connection = CONTAINER_OF(watcher, struct connection, reader);
	static char data[READ_SIZE];
	ssize_t got = read(watcher->fd, data, sizeof(data));

	if (got > 0) {
		size_t used = handle_lines(connection, data, got);

		buf_add(&connection->unread, data + used, got - used);
	} else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
		end_input(connection);
	}
	advance(connection);
}

static void
on_writable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	advance(CONTAINER_OF(watcher, struct connection, writer));
}

static void
on_stall(struct deadline *deadline)
{
	struct connection *connection = CONTAINER_OF(deadline, struct connection, stall_timer);

	deadline_stop(deadline);
	connection->refusing = connection->out.len < MAX_BACKLOG_BYTES;
	advance(connection);
}

static void
on_hangup_poll(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	struct connection *connection = CONTAINER_OF(timer, struct connection, hangup_timer);

	if (poll(&(struct pollfd){.fd = connection->writer.fd}, 1, 0) > 0)
		connection->output_closed = true;
	advance(connection);
}

struct connection *
connection_open(int in_fd, int out_fd, enum role role, line_handler *handle)
{
	struct connection *connection = xcalloc(1, sizeof(*connection));

	connection->role = role;
	connection->serial = ++last_serial;
	connection->handle = handle;
	ev_io_init(&connection->reader, on_readable, in_fd, EV_READ);
	ev_io_init(&connection->writer, on_writable, out_fd, EV_WRITE);
	deadline_init(&connection->stall_timer, on_stall);
	ev_timer_init(&connection->hangup_timer, on_hangup_poll, 0, HANGUP_POLL_SECONDS);
	ev_io_start(EV_DEFAULT, &connection->reader);
	LIST_INSERT_HEAD(&connections, connection, entry);
	connected++;
	return connection;
}

struct connection *
connection_nobody(void)
{
	static struct connection nobody = {
	    .input_ended = true, .output_closed = true, .gone = true};

	return &nobody;
}

void
connection_flush(struct connection *connection)
{
	if (connection->output_closed)
		buf_clear(&connection->out);
	if (connection != connection_nobody())
		ev_feed_event(EV_DEFAULT, &connection->writer, EV_CUSTOM);
}

void
connection_add_request(struct connection *connection, size_t bytes)
{
	connection->open_requests++;
	connection->open_request_bytes += bytes;
}

void
connection_remove_request(struct connection *connection, size_t bytes)
{
	connection->open_requests--;
	connection->open_request_bytes -= bytes;
	if (!is_queue_full(connection)) {
		connection->refusing = false;
		deadline_stop(&connection->stall_timer);
	}
	connection_flush(connection);
}

size_t
connections_count(void)
{
	return connected;
}

double
connections_last_departure(void)
{
	return last_departure;
}

bool
connections_settled(void)
{
	const struct connection *connection;
	int waiting;

	LIST_FOREACH (connection, &connections, entry) {
		if (connection->output_closed)
			continue;
		if (connection->open_requests > 0 || connection->out.len > 0 ||
		    connection->unread.len > 0 ||
		    (ioctl(connection->reader.fd, FIONREAD, &waiting) == 0 && waiting > 0))
			return false;
	}
	return true;
}
