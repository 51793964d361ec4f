#include "supervisor/kernel/output_pipe.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/fd.h"

#define READ_SIZE (64 * KIB)

/*
 * A reader that waits on the pipe is woken by each write, which costs a printing loop more than its
 * printing. So the reader pauses briefly after a small read.
 */
#define SMALL_READ (4 * KIB)
#define PAUSE_SECONDS 0.001

/* A terminal gives under 4 KiB at once, holds about 68 KiB, and counts only what it can give now.
 */
#define SMALL_RAW_READ 256
#define TERMINAL_BYTES (128 * KIB)

static size_t
read_once(struct output_pipe *pipe, size_t limit)
{
	static char data[READ_SIZE];
	static struct buf scratch;
	ssize_t got = TEMP_FAILURE_RETRY(read(pipe->reader.fd, data, MIN(limit, sizeof(data))));

	if (got <= 0) {
		if (got == 0 || errno != EAGAIN)
			output_pipe_close(pipe);
		return 0;
	}
	size_t len = got;
	const char *text = pipe->is_raw ? data : utf8_decode(&pipe->decoder, data, &len, &scratch);
	if (len > 0)
		pipe->handle(pipe, text, len);
	buf_clear(&scratch);
	return got;
}

static void
on_readable(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
	struct output_pipe *pipe = CONTAINER_OF(watcher, struct output_pipe, reader);
	size_t got = read_once(pipe, READ_SIZE);

	if (got > 0 && got < (pipe->is_raw ? SMALL_RAW_READ : SMALL_READ)) {
		ev_io_stop(loop, watcher);
		ev_timer_again(loop, &pipe->pause);
	}
}

static void
on_pause_end(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	struct output_pipe *pipe = CONTAINER_OF(timer, struct output_pipe, pause);

	ev_timer_stop(loop, timer);
	if (!pipe->is_held)
		ev_io_start(loop, &pipe->reader);
}

void
output_pipe_open(struct output_pipe *pipe, int fd, output_pipe_handler *handle, void *context)
{
	*pipe = (struct output_pipe){.context = context, .handle = handle};
	ev_io_init(&pipe->reader, on_readable, fd, EV_READ);
	ev_timer_init(&pipe->pause, on_pause_end, 0, PAUSE_SECONDS);
	if (fd >= 0)
		ev_io_start(EV_DEFAULT, &pipe->reader);
}

void
output_pipe_drain(struct output_pipe *pipe)
{
	int waiting;

	if (pipe->reader.fd < 0 || ioctl(pipe->reader.fd, FIONREAD, &waiting) < 0)
		return;
	if (pipe->is_raw && isatty(pipe->reader.fd))
		waiting = TERMINAL_BYTES;
	for (size_t left = waiting, got; left > 0 && (got = read_once(pipe, left)) > 0;)
		left -= got;
}

void
output_pipe_hold(struct output_pipe *pipe, bool is_held)
{
	pipe->is_held = is_held;
	if (is_held)
		ev_io_stop(EV_DEFAULT, &pipe->reader);
	else if (pipe->reader.fd >= 0 && !ev_is_active(&pipe->pause))
		ev_io_start(EV_DEFAULT, &pipe->reader);
}

void
output_pipe_end_text(struct output_pipe *pipe)
{
	const char *rest = utf8_decode_end(&pipe->decoder);

	if (*rest)
		pipe->handle(pipe, rest, strlen(rest));
}

void
output_pipe_close(struct output_pipe *pipe)
{
	ev_io_stop(EV_DEFAULT, &pipe->reader);
	ev_timer_stop(EV_DEFAULT, &pipe->pause);
	fd_close(&pipe->reader.fd);
}
