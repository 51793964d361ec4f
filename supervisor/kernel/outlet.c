#include "supervisor/kernel/outlet.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/fd.h"

#define READ_SIZE (64 * KIB)

/*
 * A reader that waits on the pipe is woken by each write, which costs a printing loop more than
 * its printing. So after a small read we look away, for less time than anyone can notice.
 */
#define SMALL_READ (4 * KIB)
#define REST_SECONDS 0.001

static size_t
read_once(struct outlet *outlet, size_t limit)
{
	static char data[READ_SIZE];
	static struct buf scratch;
	ssize_t got = TEMP_FAILURE_RETRY(read(outlet->reader.fd, data, MIN(limit, sizeof(data))));

	if (got <= 0) {
		if (got == 0 || errno != EAGAIN)
			outlet_close(outlet);
		return 0;
	}
	size_t len = got;
	const char *text = utf8_decode(&outlet->decoder, data, &len, &scratch);
	if (len > 0)
		outlet->handle(outlet, text, len);
	buf_clear(&scratch);
	return got;
}

static void
on_readable(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
	struct outlet *outlet = CONTAINER_OF(watcher, struct outlet, reader);
	size_t got = read_once(outlet, READ_SIZE);

	if (got > 0 && got < SMALL_READ) {
		ev_io_stop(loop, watcher);
		ev_timer_again(loop, &outlet->rest);
	}
}

static void
on_rested(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	ev_timer_stop(loop, timer);
	ev_io_start(loop, &CONTAINER_OF(timer, struct outlet, rest)->reader);
}

void
outlet_open(struct outlet *outlet, int fd, outlet_handler *handle, void *context)
{
	*outlet = (struct outlet){.context = context, .handle = handle};
	ev_io_init(&outlet->reader, on_readable, fd, EV_READ);
	ev_timer_init(&outlet->rest, on_rested, 0, REST_SECONDS);
	if (fd >= 0)
		ev_io_start(EV_DEFAULT, &outlet->reader);
}

void
outlet_drain(struct outlet *outlet)
{
	int waiting;

	if (outlet->reader.fd < 0 || ioctl(outlet->reader.fd, FIONREAD, &waiting) < 0)
		return;
	for (size_t left = waiting, got; left > 0 && (got = read_once(outlet, left)) > 0;)
		left -= got;
}

void
outlet_end_text(struct outlet *outlet)
{
	const char *rest = utf8_decode_end(&outlet->decoder);

	if (*rest)
		outlet->handle(outlet, rest, strlen(rest));
}

void
outlet_close(struct outlet *outlet)
{
	ev_io_stop(EV_DEFAULT, &outlet->reader);
	ev_timer_stop(EV_DEFAULT, &outlet->rest);
	fd_close(&outlet->reader.fd);
}
