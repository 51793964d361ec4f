#include "helpers/proxy/tunnel.h"

#include "helpers/proxy/greeting.h"
#include "helpers/proxy/tls.h"
#include "protocol/proxy.h"

static void
expect_requests(struct connection *connection)
{
	connection->protocol = CLIENT_HTTP;
	connection_enter(connection, STATE_REQUEST);
}

void
tunnel_open(struct connection *connection)
{
	if (connection->exchange.request.has_head)
		buf_add_string(&connection->client.out,
		               "HTTP/1.1 200 Connection established\r\n\r\n");
	exchange_reset(&connection->exchange);
	connection->protocol = CLIENT_UNKNOWN;
	if (connection->destination.target.port == HTTP_PORT)
		expect_requests(connection);
	else
		connection_enter(connection, STATE_GREETING);
}

/* Many sites share an address on port 443, and only a name tells them apart. */
bool
tunnel_must_know(const struct connection *connection)
{
	return connection->destination.target.port == HTTPS_PORT ||
	       destination_secrets(&connection->destination, true) ||
	       greeting_is_tls(connection->client.in.data, connection->client.in.len);
}

static bool
take_hello(struct connection *connection, const char *name, struct problem *problem)
{
	struct destination *destination = &connection->destination;

	if (*name && !destination_take_name(destination, name, "TLS", problem))
		return false;
	if (!*name && !host_is_address(destination->target.host))
		return problem_set(
		    problem, PROBLEM_NAME,
		    "a TLS connection to %s names no host; set the client's server name "
		    "(SNI), or connect to an allowed address",
		    ENDPOINT_TEXT(&destination->target));
	destination->has_tls = destination_secrets(destination, true);
	if (destination->has_tls) {
		channel_start_tls(&connection->client, tls_new_server(destination->name));
		expect_requests(connection);
	} else {
		connection_relay(connection);
	}
	return true;
}

static bool
take_greeting(struct connection *connection, enum greeting greeting, const char *name,
              struct problem *problem)
{
	const struct destination *destination = &connection->destination;
	const struct buf *in = &connection->client.in;
	secret_set secrets = destination_secrets(destination, true);

	connection->protocol = greeting_is_tls(in->data, in->len) ? CLIENT_TLS : CLIENT_OTHER;
	if (greeting == GREETING_TLS)
		return take_hello(connection, name, problem);
	if (greeting == GREETING_HTTP)
		expect_requests(connection);
	else if (in->len == 0 || (greeting == GREETING_SSH && !secrets) ||
	         !tunnel_must_know(connection))
		connection_relay(connection);
	else if (connection->protocol == CLIENT_TLS)
		return problem_set(problem, PROBLEM_BAD_REQUEST,
		                   "a TLS hello to %s is not valid, or is over %zu KiB",
		                   ENDPOINT_TEXT(&destination->target), PROXY_MAX_HEAD_BYTES / KIB);
	else if (secrets)
		return problem_set(
		    problem, PROBLEM_BAD_REQUEST,
		    "%s has the secret %s, so only HTTP/1 and HTTPS can be sent there",
		    ENDPOINT_TEXT(&destination->target), secrets_name(secrets));
	else
		return problem_set(problem, PROBLEM_BAD_REQUEST,
		                   "only TLS, HTTP/1 and SSH can be sent to %s",
		                   ENDPOINT_TEXT(&destination->target));
	return true;
}

void
tunnel_step_greeting(struct connection *connection)
{
	struct channel *client = &connection->client, *server = &connection->server;
	char name[HOST_SIZE];
	enum greeting greeting = greeting_read(client->in.data, client->in.len, name);
	struct problem problem;

	buf_add(&client->out, server->in.data, server->in.len);
	buf_clear(&server->in);
	if (greeting != GREETING_UNFINISHED || client->has_ended ||
	    client->in.len > PROXY_MAX_HEAD_BYTES) {
		if (!take_greeting(connection, greeting, name, &problem))
			connection_refuse(connection, &problem);
	} else if (server->has_ended && !server->has_failed && !tunnel_must_know(connection)) {
		/* The server may have closed only its own half. */
		connection_relay(connection);
	} else if (server->has_ended) {
		connection_close(connection, server->has_failed);
	}
}
