#include "supervisor/local/run_input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/ttydefaults.h>
#include <termios.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/base64.h"
#include "common/fd.h"

/* Linux tells a pipe's writer when there is room, but not when the pipe is empty. */
#define FIRST_DRAIN_POLL_SECONDS 0.001
#define LAST_DRAIN_POLL_SECONDS 0.1

#define DEFAULT_PIPE_BYTES (64 * KIB)

/* After these, a terminal's line is empty. */
static const char line_ends[] = {'\n', '\r', CEOF, CINTR, CKILL, CQUIT, CSUSP};

static void advance(struct run_input *input);

static void
on_writable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	advance(CONTAINER_OF(watcher, struct run_input, writer));
}

static void
on_drain_poll(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	timer->repeat = MIN(2 * timer->repeat, LAST_DRAIN_POLL_SECONDS);
	advance(CONTAINER_OF(timer, struct run_input, drain_poll));
}

struct run_input *
run_input_new(bool is_terminal)
{
	struct run_input *input = xcalloc(1, sizeof(*input));

	input->is_terminal = is_terminal;
	input->reader = -1;
	ev_io_init(&input->writer, on_writable, -1, EV_WRITE);
	ev_timer_init(&input->drain_poll, on_drain_poll, 0, 0);
	TAILQ_INIT(&input->waiting);
	return input;
}

int
run_input_fd(const struct run_input *input)
{
	return input->writer.fd;
}

static void
count_read(struct run_input *input)
{
	int fd = input->writer.fd >= 0 ? input->writer.fd : input->reader, unread;

	if (!input->is_terminal && fd >= 0 && ioctl(fd, FIONREAD, &unread) == 0)
		input->read = input->written - MIN((uint64_t)unread, input->written);
}

static void
close_writer(struct run_input *input)
{
	ev_io_stop(EV_DEFAULT, &input->writer);
	fd_close(&input->writer.fd);
}

/* What is in a pipe can be counted only while one of its ends is open here. */
static void
end_pipe(struct run_input *input)
{
	count_read(input);
	if (input->read < input->written)
		input->reader = open(FD_PATH(input->writer.fd), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close_writer(input);
}

static void
refuse_all(struct run_input *input, const char *refusal)
{
	count_read(input);
	close_writer(input);
	fd_close(&input->reader);
	buf_free(&input->unwritten);
	input->is_closed = true;
	input->refusal = refusal;
}

static void
write_some(struct run_input *input)
{
	size_t before = input->unwritten.len;

	if (input->writer.fd < 0)
		return;
	/* Fewer wake-ups for a large input. Linux refuses once the user has many large pipes. */
	if (!input->is_terminal && !input->has_grown && before > DEFAULT_PIPE_BYTES) {
		(void)fcntl(input->writer.fd, F_SETPIPE_SZ, (int)INPUT_BUFFER_BYTES);
		input->has_grown = true;
	}

	bool ok = buf_flush(&input->unwritten, input->writer.fd);

	input->written += before - input->unwritten.len;
	if (!ok)
		refuse_all(input, "the run has closed its input");
	else if (input->is_closed && input->unwritten.len == 0)
		end_pipe(input);
}

/* In an unfinished line, the first end-of-file character only ends the line. */
static void
type_end_of_file(struct run_input *input)
{
	struct termios modes;

	if (tcgetattr(input->writer.fd, &modes) < 0)
		modes = (struct termios){.c_cc[VEOF] = CEOF, .c_lflag = ICANON};
	if (input->is_mid_line && (modes.c_lflag & ICANON))
		buf_add_char(&input->unwritten, (char)modes.c_cc[VEOF]);
	buf_add_char(&input->unwritten, (char)modes.c_cc[VEOF]);
	input->is_mid_line = false;
}

/* False after answering the request. */
static bool
add_bytes(struct run_input *input, struct request *request)
{
	const struct json *text = request_field(request, "text"),
	                  *data = request_field(request, "data");
	struct buf *bytes = &input->unwritten;
	size_t before = bytes->len;

	if (input->is_closed) {
		request_fail(request, ERROR_ABORTED, "%s",
		             input->refusal
		                 ?: input->has_lost_feeder
		                    ? "the run's input has ended, since the cell's client has gone"
		                    : "the run's input has been ended by \"eof\"");
		return false;
	}
	buf_add(bytes, json_string(text), json_length(text));
	if (json_is_given(data) &&
	    !base64_decode(bytes, json_string(data), json_length(data), BASE64_EXACT_PADDING)) {
		buf_truncate(bytes, before);
		request_fail(request, ERROR_BAD_REQUEST,
		             "\"data\" must be base64; plain text goes in \"text\"");
		return false;
	}
	if (bytes->len > before)
		input->is_mid_line =
		    !memchr(line_ends, bytes->data[bytes->len - 1], sizeof(line_ends));
	if (request_flag(request, "eof") && input->is_terminal)
		type_end_of_file(input);
	else if (request_flag(request, "eof"))
		input->is_closed = true;
	return true;
}

/* Returns whether the request has been answered. */
static bool
settle_draining(struct run_input *input)
{
	struct request *request = input->draining;

	count_read(input);
	if (input->is_terminal ? input->written >= input->drain_to : input->read >= input->drain_to)
		request_succeed(request);
	else if (input->refusal)
		request_fail(request, ERROR_ABORTED, "%s", input->refusal);
	else
		return false;
	input->draining = NULL;
	return true;
}

static void
advance(struct run_input *input)
{
	struct request *request;

	write_some(input);
	while ((!input->draining || settle_draining(input)) &&
	       input->unwritten.len <= INPUT_BUFFER_BYTES &&
	       (request = TAILQ_FIRST(&input->waiting))) {
		TAILQ_REMOVE(&input->waiting, request, entry);
		if (!add_bytes(input, request))
			continue;
		input->draining = request;
		input->drain_to =
		    request_flag(request, "drain") ? input->written + input->unwritten.len : 0;
		input->drain_poll.repeat = FIRST_DRAIN_POLL_SECONDS;
		write_some(input);
		/* Bytes that are refused at once were not sent, with or without `drain`. */
		if (input->refusal)
			input->drain_to = UINT64_MAX;
	}
	if (input->has_lost_feeder && TAILQ_EMPTY(&input->waiting) && !input->is_closed) {
		input->is_closed = true;
		write_some(input);
	}
	if (input->writer.fd >= 0 && input->unwritten.len > 0)
		ev_io_start(EV_DEFAULT, &input->writer);
	else
		ev_io_stop(EV_DEFAULT, &input->writer);
	if (input->draining)
		ev_timer_again(EV_DEFAULT, &input->drain_poll);
	else
		ev_timer_stop(EV_DEFAULT, &input->drain_poll);
}

static void
on_feeder_gone(struct client_watch *watch)
{
	struct run_input *input = CONTAINER_OF(watch, struct run_input, feeder_gone);

	input->has_lost_feeder = true;
	advance(input);
}

void
run_input_follow_client(struct run_input *input, const struct request *request)
{
	if (!request_watch_client(request, &input->feeder_gone, on_feeder_gone))
		on_feeder_gone(&input->feeder_gone);
}

void
run_input_connect(struct run_input *input, int fd)
{
	ev_io_set(&input->writer, fd, EV_WRITE);
	input->drain_poll.repeat = FIRST_DRAIN_POLL_SECONDS;
	advance(input);
}

int
run_input_open_pipe(struct run_input *input)
{
	int ends[2] = {-1, -1};

	if (pipe2(ends, O_CLOEXEC) == 0 && fd_set_nonblocking(ends[1])) {
		run_input_connect(input, ends[1]);
		return ends[0];
	}
	fd_close(&ends[0]);
	fd_close(&ends[1]);
	return -1;
}

void
run_input_send(struct run_input *input, struct request *request)
{
	TAILQ_INSERT_TAIL(&input->waiting, request, entry);
	advance(input);
}

void
run_input_end(struct run_input *input)
{
	if (!input)
		return;
	watch_cancel(&input->feeder_gone.watch);
	refuse_all(input, "the run has ended");
	advance(input);
}

void
run_input_free(struct run_input *input)
{
	run_input_end(input);
	free(input);
}

uint64_t
run_input_count_read(const struct run_input *input)
{
	return input->read;
}
