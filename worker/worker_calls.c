#include "worker/worker_calls.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "worker/jobs.h"

/* Fits in a socket's buffer, so the write cannot block. */
#define SHORT_REQUEST (32 * KIB)

static bool
send_request(int socket, enum worker_call_kind kind, const char *json, size_t len)
{
	if (fd_send(socket, &(char){(char)kind}, 1, NULL) < 0)
		return false;
	for (ssize_t sent; len > 0; json += sent, len -= sent)
		if ((sent = fd_send(socket, json, len, NULL)) < 0)
			return false;
	return shutdown(socket, SHUT_WR) == 0;
}

int
worker_call_send(enum worker_call_kind kind, const char *json, size_t len)
{
	bool is_short = len <= SHORT_REQUEST;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -1;
	/* A short request is written first, so that the supervisor wakes only once. */
	bool ok =
	    (!is_short || send_request(pair[0], kind, json, len)) && jobs_pass_worker_call(pair[1]);

	fd_close(&pair[1]);
	/* If the supervisor stops reading, its answer says why. */
	if (!ok || (!is_short && !send_request(pair[0], kind, json, len) && errno != EPIPE))
		fd_close(&pair[0]);
	return pair[0];
}

bool
worker_call_await(int socket, struct buf *answer)
{
	for (;;) {
		if (poll(&(struct pollfd){socket, .events = POLLIN}, 1, -1) < 0 && errno == EINTR)
			return false;
		if (buf_read(answer, socket, MAX(4 * KIB, answer->len)) <= 0)
			return true;
	}
}
