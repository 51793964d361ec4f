#include "worker/copy/sockets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#include "worker/copy/events.h"

/* A NUL and five digits: see "Autobind feature" in unix(7). */
#define AUTOMATIC_NAME_SIZE (sizeof(sa_family_t) + 6)

#define NO_SUCH_INTERFACE INT32_MAX

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
		struct sockaddr_un un;
		char with_nul[sizeof(struct sockaddr_un) + 1];
	};
	socklen_t size;
};

static int
option(int fd, int name)
{
	socklen_t size = sizeof(int);
	int value = 0;

	return getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 ? value : 0;
}

/* pipes.c gives the halves of a pair automatic names. */
static bool
is_nameless(const struct address *address)
{
	switch (address->any.sa_family) {
	case AF_UNIX:
		return address->size <= sizeof(sa_family_t) ||
		       (address->size == AUTOMATIC_NAME_SIZE && !address->un.sun_path[0]);
	case AF_INET:
	case AF_INET6:
		return address->in.sin_port == 0;
	default:
		return true;
	}
}

static bool
save_address(struct descriptor *descriptor, const struct address *address)
{
	const char *path = address->un.sun_path;
	char host[INET6_ADDRSTRLEN], text[sizeof(address->with_nul)];
	int family = address->any.sa_family, port = ntohs(address->in.sin_port);

	if (family == AF_UNIX)
		snprintf(text, sizeof(text), "%s%s", path[0] ? "" : "@", path + !path[0]);
	else if (family == AF_INET && inet_ntop(family, &address->in.sin_addr, host, sizeof(host)))
		snprintf(text, sizeof(text), "%s:%d", host, port);
	else if (family == AF_INET6 &&
	         inet_ntop(family, &address->in6.sin6_addr, host, sizeof(host)))
		snprintf(text, sizeof(text), "[%s]:%d", host, port);
	else
		return true;
	descriptor->name = survey.text.len;
	return pages_add(&survey.text, text, strlen(text) + 1);
}

/* Whether open_unreachable() made the socket. */
static bool
is_unreachable(const struct descriptor *descriptor)
{
	return descriptor->socket.is_listening &&
	       option(descriptor->fd, SO_BINDTOIFINDEX) == NO_SUCH_INTERFACE;
}

bool
sockets_describe(struct descriptor *descriptor)
{
	struct address own = {.size = sizeof(own.un)}, peer = own;
	int fd = descriptor->fd;
	bool is_connected = getpeername(fd, &peer.any, &peer.size) == 0;

	descriptor->socket.domain = option(fd, SO_DOMAIN);
	descriptor->socket.type = option(fd, SO_TYPE);
	descriptor->socket.protocol = option(fd, SO_PROTOCOL);
	descriptor->socket.is_listening = option(fd, SO_ACCEPTCONN);
	descriptor->socket.is_bound = getsockname(fd, &own.any, &own.size) == 0 &&
	                              !is_nameless(&own) && !is_unreachable(descriptor);
	/* Every netlink socket says that it has a peer. */
	if (is_connected && !descriptor->socket.is_bound && is_nameless(&peer))
		descriptor->kind = descriptor->socket.domain == AF_UNIX ? KIND_PAIR : KIND_SOCKET;
	else if (is_connected)
		descriptor->kind = KIND_CONNECTION;
	return descriptor->kind == KIND_PAIR ||
	       save_address(descriptor, is_connected && !is_nameless(&peer) ? &peer : &own);
}

static int
open_ended(void)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0)
		return -1;
	fd_close(&pair[1]);
	return pair[0];
}

/*
 * An unreachable listener. A server would spin on a descriptor that was readable, or that failed.
 */
static int
open_unreachable(int flags)
{
	struct sockaddr_in loopback = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	int fd = socket(AF_INET, SOCK_STREAM | flags, 0), interface = NO_SUCH_INTERFACE;

	if (fd >= 0 &&
	    (setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &interface, sizeof(interface)) < 0 ||
	     bind(fd, &loopback, sizeof(loopback)) < 0 || listen(fd, 0) < 0))
		fd_close(&fd);
	return fd;
}

bool
sockets_renew(struct descriptor *descriptor)
{
	int flags = descriptor->flags & O_NONBLOCK;

	if (descriptor->kind == KIND_CONNECTION)
		return descriptor_replace(descriptor, open_ended());
	int fd = descriptor->socket.is_listening
	             ? open_unreachable(flags)
	             : socket(descriptor->socket.domain, descriptor->socket.type | flags,
	                      descriptor->socket.protocol);

	return descriptor_replace(descriptor, fd >= 0 ? fd : events_open_silent());
}
