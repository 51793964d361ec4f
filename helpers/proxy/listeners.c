#include "helpers/proxy/listeners.h"

#include <errno.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>

#include "common/fd.h"
#include "helpers/download/address.h"
#include "helpers/proxy/config.h"
#include "helpers/proxy/connection.h"
#include "helpers/proxy/events.h"
#include "helpers/proxy/names.h"

#define MAX_PACKET_BYTES (4 * KIB)
#define REST_SECONDS 0.1

static struct listener {
	ev_io reader;
	ev_timer rest; /* while there are no descriptors to be had */
} listeners[PROXY_MAX_LISTENERS];
static int resets_fd = -1;

static void
on_rested(struct ev_loop *loop, ev_timer *rest, int events UNUSED)
{
	ev_io_start(loop, &CONTAINER_OF(rest, struct listener, rest)->reader);
}

static int
accept_client(struct ev_loop *loop, ev_io *reader)
{
	struct listener *listener = CONTAINER_OF(reader, struct listener, reader);
	int fd = accept4(reader->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
		ev_io_stop(loop, reader);
		ev_timer_init(&listener->rest, on_rested, REST_SECONDS, 0);
		ev_timer_start(loop, &listener->rest);
	}
	return fd;
}

static void
on_http(struct ev_loop *loop, ev_io *reader, int events UNUSED)
{
	int fd = accept_client(loop, reader);

	if (fd >= 0)
		connection_accept(fd, NULL, NULL);
}

/* Where a client meant to go, by the address that it connected to. */
static bool
find_target(int fd, struct endpoint *target, struct problem *problem)
{
	struct sockaddr_in6 local = {0};
	socklen_t len = sizeof(local);
	struct in6_addr address;

	if (getsockname(fd, (struct sockaddr *)&local, &len) < 0 ||
	    !address_of_socket((struct sockaddr *)&local, len, &address))
		return problem_set(problem, PROBLEM_BAD_REQUEST, "a connection has no address");
	uint32_t ipv4 = IN6_IS_ADDR_V4MAPPED(&address) ? ntohl(address.s6_addr32[3]) : 0;

	target->port = ntohs(local.sin6_port); /* at the same place in both families */
	address_format(&address, target->host);
	return (ipv4 & PROXY_NAMES_MASK) != PROXY_NAMES_START || names_find(ipv4, target->host) ||
	       problem_set(problem, PROBLEM_NAME,
	                   "%s stands for no host now; look the name up again", target->host);
}

static void
on_direct(struct ev_loop *loop, ev_io *reader, int events UNUSED)
{
	int fd = accept_client(loop, reader);
	struct endpoint target = {0};
	struct problem problem;

	if (fd >= 0)
		connection_accept(fd, &target,
		                  find_target(fd, &target, &problem) ? NULL : &problem);
}

static void
on_query(struct ev_loop *loop UNUSED, ev_io *reader, int events UNUSED)
{
	char query[MAX_PACKET_BYTES];
	struct sockaddr_in client;
	socklen_t client_len = sizeof(client);
	struct buf answer = {0};
	ssize_t len =
	    recvfrom(reader->fd, query, sizeof(query), 0, (struct sockaddr *)&client, &client_len);

	if (len > 0)
		names_answer(query, len, &answer);
	/* A client asks again if an answer is lost. */
	if (answer.len > 0)
		(void)sendto(reader->fd, answer.data, answer.len, 0, (struct sockaddr *)&client,
		             client_len);
	buf_free(&answer);
}

static void
report_reset(uint32_t address, uint16_t port)
{
	struct endpoint target = {.port = port};
	struct problem problem;

	if (!names_find(address, target.host))
		return;
	if (host_rules_match(&proxy_config.hosts, &target))
		problem_set(&problem, PROBLEM_UNREACHABLE,
		            "%s can be reached only through the proxy in $https_proxy",
		            ENDPOINT_TEXT(&target));
	else
		problem_set_unlisted(&problem, &target);
	events_report(&problem, &target);
}

void
listeners_report_resets(void)
{
	struct {
		struct iphdr ip;
		struct tcphdr tcp;
	} packet;

	for (int i = 0; resets_fd >= 0 && i < PROXY_REPORT_BURST; i++) {
		if (recv(resets_fd, &packet, sizeof(packet), 0) != sizeof(packet))
			return;
		/* The first packets may have come before the socket had its filter. */
		if (packet.ip.ihl == sizeof(packet.ip) / 4 && packet.tcp.rst && packet.tcp.seq == 0)
			report_reset(ntohl(packet.ip.saddr), ntohs(packet.tcp.source));
	}
}

static void
on_reset(struct ev_loop *loop UNUSED, ev_io *reader UNUSED, int events UNUSED)
{
	listeners_report_resets();
}

bool
listeners_start(const struct json *kinds, struct buf *why)
{
	static channel_callback *const callbacks[PROXY_LISTENER_KINDS] = {
	    [PROXY_HTTP] = on_http,
	    [PROXY_DNS] = on_query,
	    [PROXY_DIRECT] = on_direct,
	    [PROXY_RESETS] = on_reset,
	};
	int count = 0;

	JSON_FOREACH (name, kinds) {
		int fd = PROXY_FIRST_LISTENER_FD + count, kind = 0;

		while (kind < PROXY_LISTENER_KINDS &&
		       !json_equals(name, proxy_listener_names[kind]))
			kind++;
		if (kind == PROXY_LISTENER_KINDS || count == PROXY_MAX_LISTENERS)
			return fail(why, "listener %d is of no known kind, or one too many", count);
		if (!fd_set_nonblocking(fd))
			return fail(why, "cannot use listener %d: %m", count);
		if (kind == PROXY_RESETS)
			resets_fd = fd;
		ev_io_init(&listeners[count].reader, callbacks[kind], fd, EV_READ);
		ev_io_start(EV_DEFAULT, &listeners[count++].reader);
	}
	return true;
}
