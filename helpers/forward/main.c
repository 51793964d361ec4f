/* forward: passes connections from a port of the host's to a sandbox's. See protocol/forward.h. */
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/capabilities.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/loopback.h"
#include "common/namespace.h"
#include "common/relay.h"
#include "common/spawn.h"
#include "protocol/forward.h"

#define EXIT_USAGE 2
#define REST_SECONDS 0.1 /* after running out of descriptors */

struct connection {
	struct relay relay;
	int client;
	int family; /* of the address that is being tried */
	ev_io server;
	ev_timer timeout;
};

static uint16_t port;
static ev_io listener;
static ev_timer rest;
static size_t count;

static void
destroy(struct connection *connection)
{
	free(connection);
	count--;
	ev_io_start(EV_DEFAULT, &listener);
}

static void
on_relay_ended(struct relay *relay)
{
	destroy(CONTAINER_OF(relay, struct connection, relay));
}

static int
start_connecting(int family)
{
	struct sockaddr_in ipv4 = {AF_INET, htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	struct sockaddr_in6 ipv6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
	int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0 &&
	    (family == AF_INET ? connect(fd, (struct sockaddr *)&ipv4, sizeof(ipv4))
	                       : connect(fd, (struct sockaddr *)&ipv6, sizeof(ipv6))) < 0 &&
	    errno != EINPROGRESS)
		fd_close(&fd);
	return fd;
}

/* A server that was told to listen on "localhost" may have taken ::1 alone, as Vite does. */
static void
try_next_address(struct connection *connection)
{
	int fd = -1;

	while (fd < 0 && connection->family != AF_INET6)
		fd = start_connecting(connection->family = connection->family ? AF_INET6 : AF_INET);
	if (fd < 0) {
		relay_reset_socket(&connection->client);
		destroy(connection);
		return;
	}
	ev_io_set(&connection->server, fd, EV_WRITE);
	ev_io_start(EV_DEFAULT, &connection->server);
	ev_timer_again(EV_DEFAULT, &connection->timeout);
}

/* With nobody listening, Linux may give a socket its own target's port, and connect it to itself.
 */
static bool
is_connected(int fd)
{
	struct sockaddr_in6 own = {0};
	int error;

	return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)}) == 0 &&
	       error != ECONNREFUSED && error != ETIMEDOUT &&
	       getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)}) == 0 &&
	       own.sin6_port != htons(port);
}

static void
end_attempt(struct connection *connection, bool has_answer)
{
	int server = connection->server.fd;

	ev_io_stop(EV_DEFAULT, &connection->server);
	ev_timer_stop(EV_DEFAULT, &connection->timeout);
	if (has_answer && is_connected(server)) {
		loopback_tune(connection->client);
		loopback_tune(server);
		relay_start(&connection->relay, connection->client, server);
	} else {
		relay_reset_socket(&server);
		try_next_address(connection);
	}
}

static void
on_answer(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	end_attempt(CONTAINER_OF(watcher, struct connection, server), true);
}

static void
on_timeout(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	end_attempt(CONTAINER_OF(timer, struct connection, timeout), false);
}

static void
on_client(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
	int client = accept4(watcher->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (client < 0 && errno != EAGAIN && errno != ECONNABORTED) {
		ev_io_stop(loop, watcher);
		ev_timer_again(loop, &rest);
	}
	if (client < 0)
		return;
	struct connection *connection = xcalloc(1, sizeof(*connection));

	connection->relay = (struct relay){on_relay_ended, .idle_seconds = FORWARD_IDLE_SECONDS};
	connection->client = client;
	ev_init(&connection->server, on_answer);
	ev_timer_init(&connection->timeout, on_timeout, 0, FORWARD_CONNECT_SECONDS);
	if (++count >= FORWARD_MAX_CONNECTIONS)
		ev_io_stop(loop, watcher);
	try_next_address(connection);
}

static void
on_rested(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	ev_timer_stop(loop, timer);
	ev_io_start(loop, &listener);
}

static void
enter_network(void)
{
	struct fd_parcel parcel = {0};
	char network = 0;

	if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1,
	                            FORWARD_CONNECT_SECONDS * 1000)) <= 0 ||
	    fd_receive(STDIN_FILENO, &network, 1, &parcel) != 1)
		fatal("the sandbox has ended, or does not answer");
	if (network != FORWARD_ON_HOST &&
	    (parcel.count != 1 || !namespace_enter(parcel.fds[0], CLONE_NEWNET)))
		fatal("cannot enter the sandbox's network: %m");
	fd_parcel_close(&parcel);
}

int
main(int argc, char **argv)
{
	long number = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

	if (number < 1 || number > UINT16_MAX) {
		fputs("usage: forward PORT\n", stderr);
		return EXIT_USAGE;
	}
	port = (uint16_t)number;
	enter_network();
	if (!capabilities_drop() || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    !spawn_raise_file_limit() || signal(SIGPIPE, SIG_IGN) == SIG_ERR || !EV_DEFAULT)
		fatal("cannot start: %m");
	ev_timer_init(&rest, on_rested, 0, REST_SECONDS);
	ev_io_init(&listener, on_client, FORWARD_LISTENER_FD, EV_READ);
	ev_io_start(EV_DEFAULT, &listener);
	ev_run(EV_DEFAULT, 0);
	return EXIT_FAILURE;
}
