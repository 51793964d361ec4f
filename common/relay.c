#include "common/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"

#define SMALL_STEP (64 * KIB)
#define LARGE_STEP MIB

/*
 * All relays share one pipe, which is empty between steps. A large pipe for each would soon use up
 * the user's quota, and Linux would then shrink every new pipe of that user.
 */
static int shared_pipe[2] = {-1, -1};
static size_t running;

static bool
open_pipe(void)
{
	if (shared_pipe[0] >= 0)
		return true;
	if (pipe2(shared_pipe, O_CLOEXEC | O_NONBLOCK) < 0)
		return false;
	/* A small pipe is only slower. */
	(void)fcntl(shared_pipe[0], F_SETPIPE_SZ, LARGE_STEP);
	return true;
}

static void
close_pipe(void)
{
	fd_close(&shared_pipe[0]);
	fd_close(&shared_pipe[1]);
}

/* About as much as the socket will take, since the rest has to be copied. */
static size_t
step_for(int to)
{
	socklen_t len = sizeof(int);
	int size, used;

	if (getsockopt(to, SOL_SOCKET, SO_SNDBUF, &size, &len) < 0 ||
	    ioctl(to, SIOCOUTQ, &used) < 0 || size - used < (int)SMALL_STEP)
		return SMALL_STEP;
	return MIN((size_t)(size - used), LARGE_STEP);
}

ssize_t
relay_move(int from, int to, size_t limit, struct buf *unsent)
{
	if (!open_pipe())
		return buf_read(unsent, from, MIN(limit, SMALL_STEP));
	size_t step = step_for(to);
	ssize_t got = splice(from, NULL, shared_pipe[1], NULL, MIN(limit, step), SPLICE_F_NONBLOCK);

	if (got <= 0)
		return got;
	ssize_t sent = splice(shared_pipe[0], NULL, to, NULL, got, SPLICE_F_NONBLOCK);

	for (ssize_t left = got - MAX(sent, 0), piece; left > 0; left -= piece) {
		piece = buf_read(unsent, shared_pipe[0], left);
		if (piece <= 0) {
			close_pipe();
			errno = EIO;
			return -1;
		}
	}
	return got;
}

void
relay_reset_socket(int *fd)
{
	/* If this fails, the socket is closed in the usual way. */
	if (*fd >= 0)
		(void)setsockopt(*fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
		                 sizeof(struct linger));
	fd_close(fd);
}

static struct relay_side *
opposite(struct relay_side *side)
{
	return &side->relay->sides[side == &side->relay->sides[0]];
}

static void
watch(ev_io *watcher, bool is_wanted)
{
	(is_wanted ? ev_io_start : ev_io_stop)(EV_DEFAULT, watcher);
}

static void
set_watchers(struct relay *relay)
{
	for (struct relay_side *side = relay->sides; side < relay->sides + 2; side++) {
		watch(&side->reader,
		      !relay->is_paused && !side->has_ended && opposite(side)->unsent.len == 0);
		watch(&side->writer, !relay->is_paused && side->unsent.len > 0);
	}
	ev_timer_again(EV_DEFAULT, &relay->idle);
}

static void
finish(struct relay *relay)
{
	relay_stop(relay);
	relay->ended(relay);
}

static bool
is_done(const struct relay *relay)
{
	return relay->sides[0].is_shut && relay->sides[1].is_shut;
}

static void
go_on(struct relay *relay)
{
	if (is_done(relay))
		finish(relay);
	else
		set_watchers(relay);
}

/* A side that takes no more may still have sent something, such as the reason. */
static void
flush(struct relay_side *to)
{
	if (buf_flush(&to->unsent, to->writer.fd))
		return;
	to->relay->was_reset = to->is_shut = opposite(to)->has_ended = true;
	buf_free(&to->unsent);
}

static void
on_readable(struct ev_loop *loop UNUSED, ev_io *reader, int events UNUSED)
{
	struct relay_side *from = CONTAINER_OF(reader, struct relay_side, reader);
	struct relay_side *to = opposite(from);
	ssize_t got = relay_move(reader->fd, to->writer.fd, LARGE_STEP, &to->unsent);

	if (got < 0 && errno != EAGAIN && errno != EINTR) {
		finish(from->relay);
		return;
	}
	flush(to);
	if (got == 0) {
		from->has_ended = to->is_shut = true;
		/* A write may have taken the error of a reset, which then reads as an end. */
		if (!from->relay->was_reset && shutdown(to->writer.fd, SHUT_WR) < 0)
			from->relay->was_reset = true;
		if (from->relay->was_reset)
			to->has_ended = from->is_shut = true;
	}
	go_on(from->relay);
}

static void
on_writable(struct ev_loop *loop UNUSED, ev_io *writer, int events UNUSED)
{
	struct relay_side *to = CONTAINER_OF(writer, struct relay_side, writer);

	flush(to);
	go_on(to->relay);
}

static void
on_idle(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	struct relay *relay = CONTAINER_OF(timer, struct relay, idle);

	relay->was_idle = true;
	finish(relay);
}

void
relay_start(struct relay *relay, int first, int second)
{
	for (int i = 0, on = 1; i < 2; i++) {
		struct relay_side *side = &relay->sides[i];
		int fd = i == 0 ? first : second;

		side->relay = relay;
		ev_io_init(&side->reader, on_readable, fd, EV_READ);
		ev_io_init(&side->writer, on_writable, fd, EV_WRITE);
		/* The senders have chosen their packets already. A socket may not be TCP's. */
		(void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	}
	ev_timer_init(&relay->idle, on_idle, 0, relay->idle_seconds);
	relay->is_running = true;
	running++;
	set_watchers(relay);
}

void
relay_pause(struct relay *relay, bool is_paused)
{
	relay->is_paused = is_paused;
	if (relay->is_running)
		set_watchers(relay);
}

void
relay_stop(struct relay *relay)
{
	if (!relay->is_running)
		return;
	for (struct relay_side *side = relay->sides; side < relay->sides + 2; side++) {
		int fd = side->reader.fd;

		watch(&side->reader, false);
		watch(&side->writer, false);
		buf_free(&side->unsent);
		(is_done(relay) && !relay->was_reset ? fd_close : relay_reset_socket)(&fd);
	}
	ev_timer_stop(EV_DEFAULT, &relay->idle);
	relay->is_running = false;
	if (--running == 0)
		close_pipe();
}
