#include "supervisor/local/ports.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/forward.h"
#include "protocol/json_write.h"
#include "protocol/proxy.h"
#include "supervisor/base/activation.h"
#include "supervisor/local/network_guards.h"
#include "supervisor/local/session.h"

#define PROGRAM "forward"

struct port {
	LIST_ENTRY(port) entry;
	struct local_session *session;
	uint16_t inner, outer;
	struct activation activation;
};

static bool
has_own_network(const struct local_session *session)
{
	return !session->base.options.launch.network &&
	       session->base.options.launch.isolation != ISOLATION_NONE;
}

/* With the kernel gone, a process or a copy may still keep the sandbox. */
static const struct worker *
find_worker(const struct local_session *session)
{
	const struct worker *worker;

	WORKERS_FOREACH (worker, &session->limits)
		if (worker_sandbox_id(worker) == session->sandbox_id)
			break;
	return worker;
}

static bool
start(struct activation *activation)
{
	const struct port *port = CONTAINER_OF(activation, struct port, activation);
	const struct worker *worker = find_worker(port->session);
	bool is_inside = has_own_network(port->session);
	int pair[2] = {-1, -1};
	char number[8];

	if (is_inside && !worker)
		return false;
	snprintf(number, sizeof(number), "%u", port->inner);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0 &&
	    (is_inside ? worker_send_network(worker, pair[0])
	               : fd_send(pair[0], &(char){FORWARD_ON_HOST}, 1, NULL) == 1))
		activation_spawn(activation, number, pair[1]);
	else
		subprocess_fail(&activation->process);
	fd_close(&pair[0]);
	fd_close(&pair[1]);
	return true;
}

static void
on_failed(struct activation *activation, const char *cause)
{
	const struct port *port = CONTAINER_OF(activation, struct port, activation);
	char *message =
	    xasprintf("the port %u cannot be reached from the host: %s", port->inner, cause);

	if (!network_guard_active(port->session, message, NULL))
		network_guard_next(port->session, message, NULL);
	free(message);
}

/* With a `number` of 0, Linux picks the port. -1, with errno, on failure. */
static int
listen_on_host(uint16_t *number)
{
	struct sockaddr_in address = {AF_INET, htons(*number),
	                              .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0 &&
	    (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
	     bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	     listen(fd, SOMAXCONN) < 0 ||
	     getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) < 0))
		fd_close(&fd);
	*number = ntohs(address.sin_port);
	return fd;
}

static enum error_code
explain_listening(uint16_t outer, struct buf *why)
{
	int cause = errno;

	fail(why, "cannot listen on the host's 127.0.0.1:%u: %m", outer);
	if (cause != EADDRINUSE && cause != EACCES) {
		fail(why, SEE_RUNBOOK("out-of-resources"));
		return ERROR_LIMIT;
	}
	fail(why, "; choose another host port, or 0 for a free one");
	return cause == EACCES ? ERROR_FORBIDDEN : ERROR_EXISTS;
}

static enum error_code
check(const struct local_session *session, uint16_t inner, struct buf *why)
{
	const struct launch *launch = &session->base.options.launch;
	char *program = path_in_prefix("lib/cellar/" PROGRAM);
	enum error_code code = ERROR_UNSUPPORTED;

	if (launch->isolation == ISOLATION_LANDLOCK && !launch->network)
		fail(why,
		     "under Landlock a session has no loopback of its own; open it with --network "
		     "host, and its ports are the host's" SEE_RUNBOOK("no-sandbox"));
	else if (has_own_network(session) && inner < IPPORT_RESERVED)
		fail(why, "a cell cannot listen on a port below %d; use another, such as 8000",
		     IPPORT_RESERVED);
	else if (proxy_has_local_port(&launch->hosts, inner))
		fail(why,
		     "the sandbox's proxy has the port %u, for an allowed host; give the server "
		     "another",
		     inner);
	else if (access(program, X_OK) < 0)
		fail(why, "cannot run %s: %m" SEE_RUNBOOK("network-helper"), program);
	else
		code = ERROR_NONE;
	free(program);
	return code;
}

/* Sets *outer to the host's port. */
static enum error_code
add(struct local_session *session, uint16_t inner, uint16_t *outer, struct buf *why)
{
	static const struct activation_ops ops = {PROGRAM, start, .failed = on_failed};
	const struct port *same = NULL;
	struct port *port;
	size_t count = 0;

	/* A server there is on the host's port already. */
	if (!has_own_network(session) && (*outer == 0 || *outer == inner)) {
		*outer = inner;
		return ERROR_NONE;
	}
	LIST_FOREACH (port, &session->ports, entry) {
		count++;
		if (port->inner == inner && (*outer == 0 || *outer == port->outer))
			same = port;
	}
	if (same) {
		*outer = same->outer;
		return ERROR_NONE;
	}
	if (count == MAX_FORWARDED_PORTS) {
		fail(why, "a session may forward at most %d ports", MAX_FORWARDED_PORTS);
		return ERROR_LIMIT;
	}
	enum error_code code = check(session, inner, why);
	int listener = code ? -1 : listen_on_host(outer);

	if (listener < 0)
		return code ?: explain_listening(*outer, why);
	port = xcalloc(1, sizeof(*port));
	*port = (struct port){.session = session, .inner = inner, .outer = *outer};
	activation_init(&port->activation, &ops);
	activation_add(&port->activation, listener);
	LIST_INSERT_HEAD(&session->ports, port, entry);
	return ERROR_NONE;
}

void
ports_forward(struct local_session *session, struct request *request)
{
	uint16_t outer = json_integer(request_field(request, "host_port"), 0);
	struct buf why = {0};
	enum error_code code =
	    add(session, json_integer(request_field(request, "port"), 0), &outer, &why);

	if (code) {
		request_fail(request, code, "%s", buf_string(&why));
	} else {
		json_put_integer(response_begin(request), "host_port", outer);
		response_end(request);
	}
	buf_free(&why);
}

void
ports_follow_kernel(struct local_session *session)
{
	struct port *port;

	if (session->sandbox_id == worker_sandbox_id(session->worker))
		return;
	session->sandbox_id = worker_sandbox_id(session->worker);
	LIST_FOREACH (port, &session->ports, entry)
		if (has_own_network(session))
			activation_stop(&port->activation);
}

void
ports_close(struct local_session *session)
{
	for (struct port *port, *next = LIST_FIRST(&session->ports); (port = next);) {
		next = LIST_NEXT(port, entry);
		activation_free(&port->activation);
		free(port);
	}
	LIST_INIT(&session->ports);
}
