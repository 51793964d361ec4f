#include "worker/copy/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/macros.h"

/* More than a socket's buffer holds by default. */
#define LARGEST_MESSAGE (256 * KIB)

static const int timeouts[] = {SO_RCVTIMEO, SO_SNDTIMEO};

static struct pages far_ends;

static bool
is_readable(const struct descriptor *descriptor)
{
	return (descriptor->flags & O_ACCMODE) != O_WRONLY;
}

static bool
is_end(const struct descriptor *descriptor)
{
	return (descriptor->kind == KIND_PIPE || descriptor->kind == KIND_PAIR) &&
	       !descriptor->original;
}

/* Contents are saved as messages, each after its length. Returns the space for the next message. */
static char *
begin_message(size_t most)
{
	char *room = pages_reserve(&survey.text, sizeof(ssize_t) + most);

	return room ? room + sizeof(ssize_t) : NULL;
}

static void
end_message(struct descriptor *descriptor, ssize_t len)
{
	memcpy(survey.text.data + survey.text.len, &len, sizeof(len));
	survey.text.len += sizeof(len) + len;
	descriptor->saved_len += sizeof(len) + len;
}

static bool
save_pipe(struct descriptor *descriptor)
{
	struct pollfd state = {.fd = descriptor->fd};
	int waiting = 0, spare[2];

	descriptor->is_whole = descriptor_name(descriptor)[0] != '/' && poll(&state, 1, 0) > 0 &&
	                       state.revents & POLLHUP;
	descriptor->capacity = fcntl(descriptor->fd, F_GETPIPE_SZ);
	if (!is_readable(descriptor) || ioctl(descriptor->fd, FIONREAD, &waiting) < 0 || !waiting)
		return true;
	char *room = begin_message(waiting);

	if (!room || pipe2(spare, O_CLOEXEC | O_NONBLOCK) < 0)
		return false;
	(void)fcntl(spare[1], F_SETPIPE_SZ, descriptor->capacity);

	/* Another process may have emptied the pipe by now. */
	ssize_t len = tee(descriptor->fd, spare[1], waiting, SPLICE_F_NONBLOCK);
	bool ok = len > 0 ? read(spare[0], room, len) == len : len == 0 || errno == EAGAIN;

	if (len > 0)
		end_message(descriptor, len);
	fd_close(&spare[0]);
	fd_close(&spare[1]);
	return ok;
}

static bool
set_option(int fd, int name, int value)
{
	return setsockopt(fd, SOL_SOCKET, name, &value, sizeof(value)) == 0;
}

static bool
get_option(int fd, int name, void *value, socklen_t size)
{
	return getsockopt(fd, SOL_SOCKET, name, value, &size) == 0;
}

static bool
save_pair(struct descriptor *descriptor)
{
	struct pollfd state = {descriptor->fd, .events = POLLIN | POLLRDHUP};
	int fd = descriptor->fd;
	char *room = "";

	for (size_t i = 0; i < COUNT_OF(timeouts); i++)
		if (!get_option(fd, timeouts[i], &descriptor->socket.timeouts[i],
		                sizeof(struct timeval)))
			return false;
	if (!get_option(fd, SO_SNDBUF, &descriptor->capacity, sizeof(int)) ||
	    poll(&state, 1, 0) < 0)
		return false;
	descriptor->socket.has_ended = state.revents & POLLRDHUP;
	if (!(state.revents & POLLIN))
		return true;

	/* With this option, each peek goes on where the last one stopped. */
	bool can_go_on = set_option(fd, SO_PEEK_OFF, 0);
	for (ssize_t len; (room = begin_message(LARGEST_MESSAGE)) &&
	                  (len = recv(fd, room, LARGEST_MESSAGE, MSG_PEEK | MSG_DONTWAIT)) > 0;) {
		end_message(descriptor, len);
		if (!can_go_on)
			return true;
	}
	return (!can_go_on || set_option(fd, SO_PEEK_OFF, -1)) && room;
}

static bool
leads_to(const struct descriptor *from, const struct descriptor *to)
{
	struct sockaddr_un peer, own;
	socklen_t peer_size = sizeof(peer), own_size = sizeof(own);

	return getpeername(from->fd, &peer, &peer_size) == 0 &&
	       getsockname(to->fd, &own, &own_size) == 0 && own_size > sizeof(sa_family_t) &&
	       own_size == peer_size && memcmp(&peer, &own, own_size) == 0;
}

static bool
belong_together(const struct descriptor *one, const struct descriptor *other)
{
	if (one->kind == KIND_PAIR)
		return other->kind == KIND_PAIR && leads_to(one, other) && leads_to(other, one);
	/* Another process may open a pipe that has a path. */
	return descriptor_is_of_same_file(one, other) && descriptor_name(one)[0] != '/' &&
	       is_readable(one) != is_readable(other);
}

static void
find_peer(struct descriptor *descriptor)
{
	SURVEY_FOREACH (earlier) {
		if (earlier == descriptor)
			return;
		if (is_end(earlier) && !earlier->peer && belong_together(earlier, descriptor)) {
			earlier->peer = descriptor;
			descriptor->peer = earlier;
			return;
		}
	}
}

bool
pipes_describe_all(void)
{
	static const struct sockaddr_un automatic = {.sun_family = AF_UNIX};

	SURVEY_FOREACH (descriptor) {
		if (!is_end(descriptor))
			continue;
		/*
		 * A socket's peer can be identified only by name. This fails if it has a name
		 * already.
		 */
		if (descriptor->kind == KIND_PAIR)
			(void)bind(descriptor->fd, &automatic, sizeof(sa_family_t));
		find_peer(descriptor);
		descriptor->saved = survey.text.len;
		if (!(descriptor->kind == KIND_PIPE ? save_pipe : save_pair)(descriptor) &&
		    errno != EBADF)
			return false;
	}
	return true;
}

/* Puts back what was waiting to be read from `reader`. */
static bool
refill(const struct descriptor *reader, int writer)
{
	const char *at = descriptor_saved(reader), *end = at + reader->saved_len;

	for (ssize_t len; at < end; at += len) {
		memcpy(&len, at, sizeof(len));
		at += sizeof(len);
		if (write(writer, at, len) != len)
			return false;
	}
	return reader->kind != KIND_PAIR || !reader->socket.has_ended ||
	       shutdown(writer, SHUT_WR) == 0;
}

/* ends[0] is for the descriptor, and ends[1] for its peer. */
static bool
open_ends(const struct descriptor *descriptor, int ends[2])
{
	int made[2];

	if (descriptor->kind == KIND_PAIR) {
		if (socketpair(AF_UNIX, descriptor->socket.type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0,
		               ends) < 0)
			return false;
		/* The largest buffers allowed, so that the refill fits. */
		return set_option(ends[0], SO_SNDBUF, INT32_MAX) &&
		       set_option(ends[1], SO_SNDBUF, INT32_MAX);
	}
	if (pipe2(made, O_NONBLOCK | O_CLOEXEC) < 0)
		return false;
	ends[0] = made[!is_readable(descriptor)];
	ends[1] = made[is_readable(descriptor)];
	/* If this is refused and the contents do not fit, the refill fails. */
	(void)fcntl(made[1], F_SETPIPE_SZ, descriptor->capacity);
	return true;
}

static bool
install(struct descriptor *descriptor, int fd)
{
	for (size_t i = 0; descriptor->kind == KIND_PAIR && i < COUNT_OF(timeouts); i++)
		if (setsockopt(fd, SOL_SOCKET, timeouts[i], &descriptor->socket.timeouts[i],
		               sizeof(struct timeval)) < 0)
			return false;
	/* Linux doubles the size that it is given. */
	return (descriptor->kind != KIND_PAIR ||
	        set_option(fd, SO_SNDBUF, descriptor->capacity / 2)) &&
	       fcntl(fd, F_SETFL, descriptor->flags & O_NONBLOCK) == 0 &&
	       descriptor_replace(descriptor, fd);
}

bool
pipes_renew(struct descriptor *descriptor)
{
	struct descriptor *peer = descriptor->peer;
	int ends[2];

	return open_ends(descriptor, ends) && refill(descriptor, ends[1]) &&
	       (!peer || refill(peer, ends[0])) && install(descriptor, ends[0]) &&
	       (peer ? install(peer, ends[1]) : pages_add(&far_ends, &ends[1], sizeof(int)));
}

void
pipes_hang_up(void)
{
	PAGES_FOREACH (int, fd, &far_ends)
		fd_close(fd);
	far_ends.len = 0;
}

enum pipe_state
pipes_state(ino_t inode)
{
	SURVEY_FOREACH (descriptor) {
		size_t before = descriptor->saved_len - MIN(descriptor->saved_len, sizeof(ssize_t));
		int waiting;

		if (descriptor->kind != KIND_PIPE || descriptor->status.st_ino != inode ||
		    descriptor->original || descriptor->peer || !is_readable(descriptor))
			continue;
		if (descriptor->is_whole)
			return PIPE_FILLED;
		if (!descriptor->is_inherited || ioctl(descriptor->fd, FIONREAD, &waiting) < 0 ||
		    (size_t)waiting < before)
			return PIPE_READ;
		return waiting > 0 ? PIPE_FILLED : PIPE_EMPTY;
	}
	return PIPE_FOREIGN;
}
