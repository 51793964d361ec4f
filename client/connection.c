#include "client/connection.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/approval.h"
#include "client/console.h"
#include "client/launch.h"
#include "client/signals.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

#define READ_SIZE (64 * KIB)

void
connection_init(struct connection *connection, int fd)
{
	*connection = (struct connection){
	    .fd = fd,
	    .reader.cap = max_frame_bytes(LARGEST_MAX_OUTPUT),
	    .child_log = -1,
	};
	if (!fd_set_nonblocking(fd))
		fatal("cannot set up a socket: %m");
}

static void
show_progress(struct connection *connection, const char *message)
{
	struct buf line = {0};

	utf8_add_escaped(&line, message, strlen(message));
	console_progress(buf_string(&line));
	connection->shows_progress = true;
	buf_free(&line);
}

static void
erase_progress(struct connection *connection)
{
	if (connection->shows_progress)
		console_progress(NULL);
	connection->shows_progress = false;
}

void
connection_close(struct connection *connection)
{
	erase_progress(connection);
	fd_close(&connection->fd);
	/* Wait, so that no process of the session is running when the caller goes on. */
	if (connection->child > 0 && TEMP_FAILURE_RETRY(waitpid(connection->child, NULL, 0)) < 0)
		complain("cannot wait for the supervisor: %m");
	if (connection->child_log >= 0)
		launch_report_undeleted(connection->child_log);
	fd_close(&connection->child_log);
	buf_free(&connection->out);
	buf_free(&connection->in);
	line_reader_free(&connection->reader);
	strlist_free(&connection->features);
}

bool
connection_has_feature(const struct connection *connection, const char *feature)
{
	return strlist_contains(&connection->features, feature);
}

struct buf *
connection_begin_answer(struct connection *connection, const char *type)
{
	json_open(&connection->out, NULL, '{');
	json_put_string(&connection->out, "type", type);
	return &connection->out;
}

struct buf *
connection_begin(struct connection *connection, const char *type)
{
	json_put_integer(connection_begin_answer(connection, type), "id", ++connection->last_id);
	return &connection->out;
}

/* A supervisor that stopped reading may have sent a reason, so only a read marks the loss. */
void
connection_flush(struct connection *connection)
{
	if (!buf_flush(&connection->out, connection->fd))
		buf_clear(&connection->out);
}

int64_t
connection_send(struct connection *connection)
{
	buf_add_string(&connection->out, "}\n");
	connection_flush(connection);
	return connection->last_id;
}

struct json *
connection_take_frame(struct connection *connection)
{
	const char *rest = connection->in.data;
	size_t rest_len = connection->in.len;
	struct json *frame = NULL;
	struct buf why = {0};
	struct line line;

	if (line_reader_next(&connection->reader, &rest, &rest_len, &line)) {
		if (line.text)
			frame = json_parse(line.text, line.len, &(struct json_rules){0}, &why);
		if (!frame) {
			complain("the supervisor sent a frame that cannot be read: %s",
			         line.text ? buf_string(&why) : "it is too large");
			connection->lost = true;
		}
	}
	buf_consume(&connection->in, connection->in.len - rest_len);
	buf_free(&why);
	return frame;
}

void
connection_transfer(struct connection *connection)
{
	connection_flush(connection);

	ssize_t got = buf_read(&connection->in, connection->fd, READ_SIZE);

	if (got == 0 || (got < 0 && errno != EAGAIN))
		connection->lost = true;
}

static bool
is_for_other(const struct connection *connection, const struct json *frame)
{
	return connection->take_other &&
	       json_integer(json_get(frame, "id"), connection->awaited_id) !=
	           connection->awaited_id;
}

enum wake
connection_wait_until(struct connection *connection, bool for_input, double deadline,
                      struct json **frame)
{
	enum {
		SOCKET,
		SIGNALS,
		INPUT
	};

	while (!(*frame = connection_take_frame(connection)) && !connection->lost) {
		struct pollfd fds[] = {
		    [SOCKET] = {connection->fd, POLLIN | (connection->out.len ? POLLOUT : 0), 0},
		    [SIGNALS] = {signals_fd(), POLLIN, 0},
		    [INPUT] = {for_input ? STDIN_FILENO : -1, POLLIN, 0},
		};
		int timeout_ms = connection->timeout_ms ?: -1;

		if (deadline != NO_DEADLINE &&
		    (timeout_ms = (int)((deadline - clock_now()) * 1000)) <= 0)
			return WAKE_DEADLINE;
		bool ends_progress = connection->shows_progress &&
		                     (timeout_ms < 0 || timeout_ms > PROGRESS_SHOWN_MS);
		int ready =
		    poll(fds, COUNT_OF(fds), ends_progress ? PROGRESS_SHOWN_MS : timeout_ms);

		if (ready < 0 && errno != EINTR)
			fatal("cannot wait for the supervisor: %m");
		if (ready == 0 && ends_progress)
			erase_progress(connection);
		else if (ready == 0 && deadline == NO_DEADLINE)
			connection->lost = connection->timed_out = true;
		if (fds[SIGNALS].revents)
			return WAKE_SIGNAL;
		if (fds[SOCKET].revents)
			connection_transfer(connection);
		/* A flood of output must not keep input waiting. */
		if (fds[INPUT].revents)
			return WAKE_INPUT;
	}
	if (json_equals(json_get(*frame, "type"), "progress"))
		show_progress(connection, text_of(*frame, "message"));
	else if (json_equals(json_get(*frame, "type"), "response"))
		erase_progress(connection);
	if (json_equals(json_get(*frame, "type"), "pending_approval") &&
	    !is_for_other(connection, *frame))
		approval_request(connection, *frame);
	return *frame ? WAKE_FRAME : WAKE_LOST;
}

enum wake
connection_wait(struct connection *connection, bool for_input, struct json **frame)
{
	return connection_wait_until(connection, for_input, NO_DEADLINE, frame);
}

struct json *
connection_await(struct connection *connection, int64_t least_id)
{
	struct json *frame;

	connection->awaited_id = least_id;
	for (;;) {
		enum wake wake = connection_wait(connection, false, &frame);
		int number = wake == WAKE_SIGNAL ? signals_take() : 0;

		if (wake == WAKE_LOST || signals_is_stop(number))
			return NULL;
		/* A refusal of the whole connection has no id, and counts as the response. */
		if (is_for_other(connection, frame))
			connection->take_other(connection, frame);
		else if (json_equals(json_get(frame, "type"), "response") &&
		         json_integer(json_get(frame, "id"), least_id) >= least_id)
			return frame;
		json_free(frame);
	}
}

struct json *
connection_ask(struct connection *connection)
{
	return connection_await(connection, connection_send(connection));
}

bool
connection_succeeded(struct connection *connection, const struct json *response)
{
	if (!response)
		return connection->lost && connection_report_loss(connection);
	return json_bool(json_get(response, "ok"), false) ||
	       report_error(json_get(response, "error"));
}

bool
connection_report_loss(struct connection *connection)
{
	if (connection->child_log >= 0)
		return launch_report_log("the supervisor has ended", connection->child_log, 0);
	return complain("the supervisor closed the connection");
}
