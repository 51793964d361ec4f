#include "helpers/proxy/connection.h"

#include <string.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "helpers/proxy/config.h"
#include "helpers/proxy/events.h"
#include "helpers/proxy/greeting.h"
#include "helpers/proxy/http.h"
#include "helpers/proxy/tunnel.h"

/* For a client that may be waiting for the server to speak, or may never close. */
#define PATIENCE_SECONDS 3
/* Connections over the limit that are kept long enough to be told so. */
#define MAX_TURNED_AWAY 64

#define TLS_ACCESS_DENIED "\x15\x03\x03\x00\x02\x02\x31"

static LIST_HEAD(, connection) connections;
static size_t connection_count;

static void advance(struct connection *connection);

void
connection_enter(struct connection *connection, enum connection_state state)
{
	connection->state = state;
	connection->has_deadline = false;
}

static void
leave_server(struct connection *connection)
{
	decisions_withdraw(&connection->waiter);
	connection->is_suspended = false;
	if (connection->dial)
		dial_cancel(connection->dial);
	connection->dial = NULL;
	channel_close(&connection->server);
}

static void
destroy(struct connection *connection)
{
	int fd = channel_release(&connection->client);

	(connection->ends_with_reset ? relay_reset_socket : fd_close)(&fd);
	leave_server(connection);
	relay_stop(&connection->relay);
	ev_timer_stop(EV_DEFAULT, &connection->timer);
	exchange_reset(&connection->exchange);
	strlist_free(&connection->addresses);
	free(connection->proxy_credentials);
	free(connection->refusal);
	LIST_REMOVE(connection, entry);
	connection_count--;
	free(connection);
}

static void
abandon(struct connection *connection)
{
	connection->ends_with_reset = true;
	connection_enter(connection, STATE_OVER);
}

void
connection_close(struct connection *connection, bool with_reset)
{
	leave_server(connection);
	connection->ends_with_reset = with_reset;
	if (!with_reset)
		channel_shut(&connection->client);
	connection_enter(connection, STATE_CLOSING);
}

static void
tell_client(struct connection *connection, const struct problem *problem)
{
	bool can_answer = connection->protocol == CLIENT_HTTP && !connection->exchange.has_answered;

	if (can_answer)
		problem_write_response(problem, &connection->client.out);
	if (connection->protocol == CLIENT_TLS)
		buf_add(&connection->client.out, TLS_ACCESS_DENIED, sizeof(TLS_ACCESS_DENIED) - 1);
	connection_close(connection, !can_answer && connection->protocol != CLIENT_TLS);
}

void
connection_refuse(struct connection *connection, const struct problem *problem)
{
	events_report(problem, &connection->destination.target);
	if (connection->protocol != CLIENT_UNKNOWN) {
		tell_client(connection, problem);
		return;
	}
	leave_server(connection);
	connection->refusal = xcalloc(1, sizeof(*problem));
	*connection->refusal = *problem;
	connection_enter(connection, STATE_REFUSING);
}

static void
step_refusing(struct connection *connection)
{
	const struct buf *in = &connection->client.in;
	char name[HOST_SIZE];
	enum greeting greeting = greeting_read(in->data, in->len, name);

	if (greeting == GREETING_UNFINISHED && !connection->client.has_ended)
		return;
	connection->protocol = greeting == GREETING_HTTP  ? CLIENT_HTTP
	                       : greeting == GREETING_TLS ? CLIENT_TLS
	                                                  : CLIENT_OTHER;
	tell_client(connection, connection->refusal);
}

/* Closing with input unread would send a reset, which can overtake the answer. */
static void
step_closing(struct connection *connection)
{
	buf_clear(&connection->client.in);
	if (channel_is_drained(&connection->client) &&
	    (connection->client.has_ended || connection->ends_with_reset))
		connection_enter(connection, STATE_OVER);
}

static void
set_idle_problem(const struct connection *connection, struct problem *problem)
{
	problem_set(problem, PROBLEM_IDLE, "a connection to %s was closed after %g idle seconds",
	            ENDPOINT_TEXT(&connection->destination.target), proxy_config.idle_seconds);
}

static void
on_relay_ended(struct relay *relay)
{
	struct connection *connection = CONTAINER_OF(relay, struct connection, relay);
	struct problem problem;

	if (relay->was_idle) {
		set_idle_problem(connection, &problem);
		events_report(&problem, &connection->destination.target);
	}
	destroy(connection);
}

void
connection_relay(struct connection *connection)
{
	struct channel *sides[] = {&connection->client, &connection->server};
	struct relay *relay = &connection->relay;

	*relay = (struct relay){on_relay_ended, .idle_seconds = proxy_config.idle_seconds};
	for (int i = 0; i < 2; i++) {
		buf_add(&relay->sides[i].unsent, sides[i]->out.data, sides[i]->out.len);
		buf_add(&relay->sides[i].unsent, sides[!i]->in.data, sides[!i]->in.len);
	}
	relay_start(relay, channel_release(sides[0]), channel_release(sides[1]));
	connection->protocol = CLIENT_OTHER;
	connection_enter(connection, STATE_RELAYING);
}

static bool
can_splice(const struct connection *connection)
{
	return connection->state == STATE_EXCHANGING && !connection->server.ssl &&
	       !connection->client.ssl && exchange_verbatim(&connection->exchange) > 0;
}

static void
on_ready(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	struct connection *connection = watcher->data;
	struct channel *client = &connection->client, *server = &connection->server;

	if (watcher == &client->reader) {
		channel_read(client);
	} else if (watcher == &server->reader && can_splice(connection)) {
		ssize_t got = relay_move(server->fd, client->fd,
		                         exchange_verbatim(&connection->exchange), &client->out);

		channel_note_read(server, got);
		exchange_skip(&connection->exchange, MAX(got, 0));
	} else if (watcher == &server->reader) {
		channel_read(server);
	}
	advance(connection);
}

/* A tunnel is opened before any request is known. */
static bool
is_opening_tunnel(const struct connection *connection)
{
	const struct message *request = &connection->exchange.request;

	return !request->has_head || request->parser.method == HTTP_CONNECT;
}

static void
on_dialed(void *context, const struct dial_result *result)
{
	struct connection *connection = context;

	connection->dial = NULL;
	connection->server_is_proxy = result->is_proxy;
	connection->server_is_reused = false;
	replace_string(&connection->proxy_credentials, result->proxy_credentials);
	if (result->fd < 0) {
		connection_refuse(connection, &result->problem);
	} else {
		channel_open(&connection->server, result->fd, on_ready, connection);
		(is_opening_tunnel(connection) ? tunnel_open : http_use_server)(connection);
	}
	advance(connection);
}

static void
reach_server(struct connection *connection)
{
	const struct destination *destination = &connection->destination;
	bool is_web = destination->target.port == HTTP_PORT;
	struct problem problem;

	if (is_web && is_opening_tunnel(connection)) {
		tunnel_open(connection);
		return;
	}
	connection_enter(connection, STATE_DIALING);
	connection->dial = dial_start(&destination->target,
	                              !destination->has_tls && (is_web || !destination->is_fixed),
	                              &connection->addresses, on_dialed, connection, &problem);
	if (!connection->dial)
		connection_refuse(connection, &problem);
}

static void
take_verdict(struct connection *connection, const struct verdict *verdict)
{
	bool was_suspended = connection->is_suspended;

	connection->is_suspended = false;
	connection->is_allowed = verdict->allows;
	strlist_free(&connection->addresses);
	strlist_add_all(&connection->addresses, &verdict->addresses);
	if (verdict->allows && was_suspended) {
		relay_pause(&connection->relay, false);
	} else if (verdict->allows) {
		reach_server(connection);
	} else if (connection->state == STATE_RELAYING) {
		events_report(&verdict->problem, &connection->destination.target);
		abandon(connection);
	} else {
		connection_refuse(connection, &verdict->problem);
	}
}

static void
on_decided(struct decision_waiter *waiter, const struct verdict *verdict)
{
	struct connection *connection = CONTAINER_OF(waiter, struct connection, waiter);

	take_verdict(connection, verdict);
	advance(connection);
}

static void
request_verdict(struct connection *connection)
{
	const struct verdict *verdict =
	    decisions_request(&connection->destination.target, &connection->waiter);

	if (verdict)
		take_verdict(connection, verdict);
}

void
connection_seek_server(struct connection *connection)
{
	connection_enter(connection, STATE_DECIDING);
	(connection->is_allowed ? reach_server : request_verdict)(connection);
}

static void
reconsider(struct connection *connection)
{
	if (!connection->is_allowed || connection->state >= STATE_REFUSING)
		return;
	connection->is_allowed = false;
	if (connection->state == STATE_REQUEST) {
		channel_close(&connection->server);
		return;
	}
	connection->is_suspended = true;
	relay_pause(&connection->relay, true);
	request_verdict(connection);
	advance(connection);
}

void
connections_reconsider(void)
{
	for (struct connection *each = LIST_FIRST(&connections), *next; each; each = next) {
		next = LIST_NEXT(each, entry);
		reconsider(each);
	}
}

/* The seconds that the state may last whatever arrives, or 0 if only idle time counts. */
static double
deadline_of(const struct connection *connection)
{
	const struct channel *client = &connection->client;

	switch (connection->state) {
	case STATE_REQUEST:
		return connection->exchange.request.has_begun || channel_is_shaking_hands(client)
		           ? proxy_config.head_seconds
		           : 0;
	case STATE_GREETING:
		return client->in.len == 0            ? 0
		       : tunnel_must_know(connection) ? proxy_config.head_seconds
		                                      : PATIENCE_SECONDS;
	case STATE_SECURING:
		return proxy_config.connect_seconds;
	case STATE_REFUSING:
		return PATIENCE_SECONDS;
	case STATE_CLOSING:
		return channel_is_drained(client) ? PATIENCE_SECONDS : 0;
	default:
		return 0;
	}
}

static void
on_timer(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	struct connection *connection = CONTAINER_OF(timer, struct connection, timer);
	enum connection_state state = connection->state;
	struct problem problem;

	if (state == STATE_CLOSING || state == STATE_REFUSING) {
		connection->ends_with_reset = !connection->client.is_shut;
		connection_enter(connection, STATE_OVER);
	} else if (state == STATE_REQUEST && !connection->has_deadline) {
		connection_close(connection, false);
	} else if (state == STATE_GREETING && connection->has_deadline &&
	           !tunnel_must_know(connection)) {
		connection_relay(connection);
	} else {
		if (!connection->has_deadline)
			set_idle_problem(connection, &problem);
		else if (state == STATE_SECURING)
			problem_set(&problem, PROBLEM_UNREACHABLE, "%s did not answer in TLS",
			            ENDPOINT_TEXT(&connection->destination.target));
		else
			problem_set(
			    &problem, PROBLEM_SLOW_CLIENT,
			    "a client took over %g seconds to send its headers or its TLS hello",
			    proxy_config.head_seconds);
		connection_refuse(connection, &problem);
	}
	advance(connection);
}

static void
set_timer(struct connection *connection)
{
	double deadline = deadline_of(connection);
	/* These have limits of their own. */
	bool is_untimed = connection->is_suspended || connection->state == STATE_DECIDING ||
	                  connection->state == STATE_DIALING || connection->state == STATE_RELAYING;

	if (connection->has_deadline && deadline > 0 && !is_untimed)
		return;
	connection->has_deadline = deadline > 0 && !is_untimed;
	connection->timer.repeat = is_untimed ? 0 : deadline ?: proxy_config.idle_seconds;
	ev_timer_again(EV_DEFAULT, &connection->timer);
}

/* A side is read only while the other has taken all, so no buffer holds much more than one read. */
static void
set_watchers(struct connection *connection)
{
	struct channel *client = &connection->client, *server = &connection->server;

	if (connection->is_suspended) {
		channel_unwatch(client);
		channel_unwatch(server);
		return;
	}
	channel_watch(client, client->in.len <= PROXY_MAX_HEAD_BYTES && server->out.len == 0 &&
	                          server->encrypted.len == 0);
	channel_watch(server, channel_is_drained(client) || connection->state == STATE_SECURING);
}

static void
advance(struct connection *connection)
{
	static void (*const steps[STATE_OVER + 1])(struct connection *) = {
	    [STATE_REQUEST] = http_step_request,   [STATE_GREETING] = tunnel_step_greeting,
	    [STATE_SECURING] = http_step_securing, [STATE_EXCHANGING] = http_step_exchanging,
	    [STATE_UPGRADED] = http_step_upgraded, [STATE_REFUSING] = step_refusing,
	    [STATE_CLOSING] = step_closing,
	};
	struct channel *client = &connection->client;

	while (!connection->is_suspended && connection->state != STATE_OVER) {
		enum connection_state before = connection->state;
		bool was_drained = channel_is_drained(client);

		if (steps[before])
			steps[before](connection);
		channel_flush(&connection->server);
		channel_flush(client);
		if (connection->state == before &&
		    (client->takes_no_more || (client->has_failed && before != STATE_CLOSING)))
			abandon(connection);
		if (connection->state == before && (was_drained || !channel_is_drained(client)))
			break;
	}
	if (connection->state == STATE_OVER) {
		destroy(connection);
		return;
	}
	set_watchers(connection);
	set_timer(connection);
}

void
connection_accept(int fd, const struct endpoint *target, const struct problem *refusal)
{
	struct problem too_many;

	if (connection_count >= proxy_config.max_connections) {
		problem_set(&too_many, PROBLEM_TOO_MANY,
		            "a sandbox may have %zu connections open at once; close some",
		            proxy_config.max_connections);
		refusal = &too_many;
	}
	if (connection_count >= proxy_config.max_connections + MAX_TURNED_AWAY) {
		events_report(refusal, target);
		relay_reset_socket(&fd);
		return;
	}
	struct connection *connection = xcalloc(1, sizeof(*connection));

	LIST_INSERT_HEAD(&connections, connection, entry);
	connection_count++;
	channel_open(&connection->client, fd, on_ready, connection);
	connection->server.fd = -1;
	connection->waiter.decided = on_decided;
	ev_init(&connection->timer, on_timer);
	exchange_reset(&connection->exchange);
	if (target) {
		connection->destination = (struct destination){*target, .is_fixed = true};
		memcpy(connection->destination.name, target->host, sizeof(target->host));
	}
	if (refusal)
		connection_refuse(connection, refusal);
	else if (target)
		connection_seek_server(connection);
	else
		connection->protocol = CLIENT_HTTP;
	advance(connection);
}
