#include "helpers/proxy/http.h"

#include <openssl/err.h>

#include "helpers/proxy/events.h"
#include "helpers/proxy/tls.h"
#include "protocol/proxy.h"

#define TARGET(connection) ENDPOINT_TEXT(&(connection)->destination.target)

static const char *
tls_cause(const struct channel *channel)
{
	return ERR_reason_error_string(channel->failure) ?: "the connection ended";
}

static void
report_failed_handshake(const struct connection *connection)
{
	const struct channel *client = &connection->client;
	struct problem problem;

	if (ERR_GET_REASON(client->failure) == SSL_R_NO_APPLICATION_PROTOCOL)
		problem_set(
		    &problem, PROBLEM_BAD_REQUEST,
		    "%s has a secret, so a client must offer HTTP/1.1, and not only HTTP/2 as "
		    "gRPC does",
		    TARGET(connection));
	else
		problem_set(
		    &problem, PROBLEM_UNTRUSTED,
		    "a client broke off TLS with %s (%s); that host has a secret, so the client "
		    "must trust the authorities in $SSL_CERT_FILE",
		    TARGET(connection), tls_cause(client));
	events_report(&problem, &connection->destination.target);
}

void
http_use_server(struct connection *connection)
{
	if (connection->destination.has_tls && !connection->server.ssl)
		channel_start_tls(&connection->server,
		                  tls_new_client(connection->destination.name));
	connection_enter(connection, STATE_SECURING);
}

static void
route_request(struct connection *connection)
{
	struct exchange *exchange = &connection->exchange;
	struct destination before = connection->destination;
	struct problem problem;

	if (!before.is_fixed)
		connection->destination = (struct destination){0};
	if (!destination_follow(&connection->destination, &exchange->request, &exchange->path,
	                        &problem)) {
		connection_refuse(connection, &problem);
		return;
	}
	if (!destination_equal(&before, &connection->destination)) {
		connection->is_allowed = false;
		channel_close(&connection->server);
	}
	(connection->server.fd >= 0 ? http_use_server : connection_seek_server)(connection);
}

static void
refuse_head(struct connection *connection)
{
	const struct message *request = &connection->exchange.request;
	struct problem problem;

	if (!connection->destination.is_fixed)
		connection->destination = (struct destination){0};
	if (request->is_too_large)
		problem_set(&problem, PROBLEM_LARGE_HEAD,
		            "a request's URL and headers may have %zu KiB",
		            PROXY_MAX_HEAD_BYTES / KIB);
	else
		problem_set(&problem, PROBLEM_BAD_REQUEST, "a request is not valid HTTP/1: %s",
		            request->fault);
	connection_refuse(connection, &problem);
}

void
http_step_request(struct connection *connection)
{
	struct channel *client = &connection->client, *server = &connection->server;

	if (server->has_ended || server->takes_no_more || server->in.len > 0)
		channel_close(server);
	/* A client that reads no answers must not pile them up. */
	if (!channel_is_drained(client) && !client->has_failed)
		return;
	enum step step = message_read_head(&connection->exchange.request, &client->in);

	if (step == STEP_DONE) {
		route_request(connection);
	} else if (step == STEP_FAILED) {
		refuse_head(connection);
	} else if (client->has_ended) {
		if (client->failure && channel_is_shaking_hands(client))
			report_failed_handshake(connection);
		connection_close(connection, false);
	}
}

static void
refuse_server(struct connection *connection)
{
	long verdict = SSL_get_verify_result(connection->server.ssl);
	struct problem problem;

	if (verdict != X509_V_OK)
		problem_set(
		    &problem, PROBLEM_CERTIFICATE,
		    "the certificate of %s is not trusted (%s); if its authority is your own, "
		    "name that in SSL_CERT_FILE where you run Cellar",
		    TARGET(connection), X509_verify_cert_error_string(verdict));
	else
		problem_set(&problem, PROBLEM_UNREACHABLE, "cannot reach %s in TLS: %s",
		            TARGET(connection), tls_cause(&connection->server));
	connection_refuse(connection, &problem);
}

/* No value is written until the server has proved its name. */
void
http_step_securing(struct connection *connection)
{
	struct exchange *exchange = &connection->exchange;
	struct problem problem;

	if (channel_is_shaking_hands(&connection->server)) {
		if (connection->server.has_ended)
			refuse_server(connection);
		return;
	}
	exchange->destination = &connection->destination;
	exchange->goes_to_proxy = connection->server_is_proxy;
	exchange->proxy_credentials = connection->proxy_credentials;
	if (exchange_begin(exchange, &connection->server.out, &problem))
		connection_enter(connection, STATE_EXCHANGING);
	else
		connection_refuse(connection, &problem);
}

static void
report_notices(struct connection *connection)
{
	struct problem notice;

	while (exchange_take_notice(&connection->exchange, &notice))
		events_report(&notice, &connection->destination.target);
}

static void
end_exchange(struct connection *connection)
{
	struct exchange *exchange = &connection->exchange;

	if (exchange->is_upgraded && !exchange->secrets && !connection->destination.has_tls) {
		connection_relay(connection);
	} else if (exchange->is_upgraded) {
		connection_enter(connection, STATE_UPGRADED);
	} else if (exchange->closes) {
		connection_close(connection, exchange->response.framing == BODY_UNTIL_END &&
		                                 connection->server.has_failed);
	} else {
		exchange_reset(exchange);
		connection->server_is_reused = true;
		/* What the server has not taken of this request would run into the next. */
		if (!channel_is_drained(&connection->server))
			channel_close(&connection->server);
		connection_enter(connection, STATE_REQUEST);
	}
}

void
http_step_exchanging(struct connection *connection)
{
	struct channel *client = &connection->client, *server = &connection->server;
	struct exchange *exchange = &connection->exchange;
	struct problem problem;
	enum step step =
	    exchange_pass_request(exchange, &client->in, client->has_ended, &server->out, &problem);

	if (step == STEP_FAILED && client->has_ended) {
		connection_close(connection, true);
		return;
	}
	if (step == STEP_DONE && client->has_ended && client->in.len == 0)
		channel_shut(server);
	if (step != STEP_FAILED)
		step = exchange_pass_response(exchange, &server->in, server->has_ended,
		                              &client->out, &problem);
	report_notices(connection);
	if (step == STEP_DONE)
		end_exchange(connection);
	else if (step == STEP_FAILED && server->has_ended && !exchange->response.has_begun &&
	         (connection->server_is_reused || client->has_ended))
		/* The server closed a kept connection just then. A client knows to try again. */
		connection_close(connection, false);
	else if (step == STEP_FAILED)
		connection_refuse(connection, &problem);
}

void
http_step_upgraded(struct connection *connection)
{
	struct channel *client = &connection->client, *server = &connection->server;
	struct problem problem;
	bool ok =
	    exchange_pass_upgraded(&connection->exchange, &server->in, &client->out, &problem);

	buf_add(&server->out, client->in.data, client->in.len);
	buf_clear(&client->in);
	if (client->has_ended)
		channel_shut(server);
	report_notices(connection);
	if (!ok)
		connection_refuse(connection, &problem);
	else if (server->has_ended)
		connection_close(connection, server->has_failed);
}
