/*
 * A client's connection, from its accept to its end. Each event is followed by the steps of its
 * state, until none gets further.
 *
 *   state       waits for                       and then is
 *   request     the head of a request           deciding, or exchanging on the open connection
 *   deciding    the supervisor                  dialing
 *   dialing     the connection to the server    greeting in a tunnel, else securing or exchanging
 *   greeting    the client's first bytes        relaying; request for HTTP, or for a secret's host
 *   securing    TLS with the server             exchanging
 *   exchanging  the end of the response         request, upgraded, relaying or closing
 *   upgraded    the end, while it is searched   closing
 *   relaying    the end                         over
 *   refusing    a first byte, to answer in kind closing
 *   closing     the client to read the rest     over
 *
 * A connection to the proxy's port starts in `request`, and a direct one in `deciding`.
 */
#pragma once

#include "common/relay.h"
#include "helpers/proxy/channel.h"
#include "helpers/proxy/decisions.h"
#include "helpers/proxy/dial.h"
#include "helpers/proxy/exchange.h"

enum connection_state {
	STATE_REQUEST,
	STATE_DECIDING,
	STATE_DIALING,
	STATE_GREETING,
	STATE_SECURING,
	STATE_EXCHANGING,
	STATE_UPGRADED,
	STATE_RELAYING,
	STATE_REFUSING,
	STATE_CLOSING,
	STATE_OVER,
};

/* How a refusal is put to the client. */
enum client_protocol {
	CLIENT_UNKNOWN,
	CLIENT_HTTP,
	CLIENT_TLS,
	CLIENT_OTHER
};

struct connection {
	LIST_ENTRY(connection) entry;
	enum connection_state state;
	enum client_protocol protocol;
	struct channel client, server;
	struct destination destination;
	struct exchange exchange;
	struct relay relay;

	bool is_allowed;   /* the destination, with these addresses */
	bool is_suspended; /* until a decision that was forgotten has been made again */
	struct strlist addresses;
	struct decision_waiter waiter;
	struct dial *dial;
	bool server_is_proxy, server_is_reused;
	char *proxy_credentials;

	struct problem *refusal; /* in `refusing` */
	bool ends_with_reset;    /* in `closing` */
	ev_timer timer;
	bool has_deadline; /* the timer runs on, whatever arrives */
};

/* Takes over the socket. `target` is NULL on the proxy's own port, and `refusal` usually is. */
void connection_accept(int fd, const struct endpoint *target, const struct problem *refusal);

/* Asks again about each open connection, which stands still meanwhile. */
void connections_reconsider(void);

/* The rest is for the steps. */

void connection_enter(struct connection *connection, enum connection_state state);

/* Goes on to `dialing` if the destination is allowed, or waits in `deciding`. */
void connection_seek_server(struct connection *connection);

/* Reports the problem, and tells the client as well as its protocol allows. */
void connection_refuse(struct connection *connection, const struct problem *problem);
void connection_close(struct connection *connection, bool with_reset);

/* Leaves both sockets to a relay. Neither may have TLS of the proxy's. */
void connection_relay(struct connection *connection);
