/*
 * Between the supervisor and a proxy: the program lib/cellar/proxy, which is the only way out of
 * one sandbox. It runs in the host's network, needs no variables, and confines itself.
 *
 * It inherits a stream socket as PROXY_SOCKET_FD, and the sandbox's listeners from
 * PROXY_FIRST_LISTENER_FD on. Each message is a line of JSON. The proxy exits at the socket's end,
 * and with status 1 after a line that it cannot use. A new proxy can take over the same listeners.
 *
 * From the supervisor:
 *
 *   op      fields
 *   start   listeners, hosts; secrets, authority, variables, asks_unlisted, limits
 *   decide  id, allow; remember, addresses, message
 *   forget
 *   sync
 *
 * `start` is the first line.
 *   listeners      the name of each inherited listener's kind, in order
 *   hosts          the rules (hosts.h) as proxy_listeners() had them, with the secrets' hosts
 *   secrets        [{name, value, placeholder, hosts}]. A placeholder is 16 or more letters,
 *                  digits, "-" and "_", and must not be part of another
 *   authority      {certificate, key}, needed with secrets: see below
 *   variables      the user's VARIABLE_PROXY and VARIABLE_CERTIFICATE variables, each as
 *                  NAME=VALUE, with passwords. `download`'s `fetch` takes the same field
 *   asks_unlisted  a host that no rule covers is asked about too, and not refused
 *   limits         {connections, head_seconds, connect_seconds, idle_seconds}, in place of those
 *                  below
 *
 * `decide` answers an `ask`, after any time. With `remember` the answer also holds for later
 * connections. `message` is the reason for a no, which the client is told. A private address is
 * reached only if it is the host itself, if a rule names it with that port, or if it is among
 * `addresses`, where names are ignored.
 *
 * `forget` drops the remembered answers. Open connections stand still until their hosts have been
 * asked about again, and end at a no.
 *
 * From the proxy:
 *
 *   event      fields
 *   ask        id, host, port
 *   forgotten  (answers `forget`: nothing more is sent under the old answers)
 *   synced     (answers `sync`: connections to ports with no listener have been reported)
 *   refused    reason, message; host, port
 *   notice     reason, message; host, port
 *   dropped    count
 *
 * One `ask` serves all the connections that wait for that host and port. A `refused` or a `notice`
 * is sent before the client hears, except for a port with no listener. Its `message` is printable
 * ASCII that names the host and the remedy, and never holds a value. Past PROXY_REPORT_BURST they
 * are dropped, and a `dropped` soon counts the refusals among those, but for `denied`.
 *
 *   refused's reason  the connection or request
 *   unlisted          is for a host and port that no rule covers
 *   denied            got a no, now or earlier
 *   private           would reach a private address
 *   name              names another host, in TLS or in its Host header
 *   protocol          is not valid HTTP, or has a protocol that cannot be checked
 *   certificate       needs TLS from the proxy, and the server's certificate is not trusted
 *   encoding          got an answer that cannot be searched for a secret
 *   limit             is over a limit
 *
 *   notice's reason   what happened
 *   unreachable       an allowed host, or the user's upstream proxy, could not be reached
 *   placeholder       a placeholder was sent as it is: outside a header, or to another host
 *   masked            a server sent a secret's value back
 *   untrusted         a client gave up on the sandbox's authority
 *
 * `proxy authority` serves one request (oneshot.h): {"op":"make", hosts, variables}, with the
 * secrets' rules. The reply has `certificate` and `key`, in PEM, and `bundle`: that certificate and
 * the authorities that the user trusts, for the sandbox's clients. No cell may get the key.
 */
#pragma once

#include <netinet/in.h>

#include "protocol/hosts.h"

#define PROXY_SOCKET_FD 0
#define PROXY_FIRST_LISTENER_FD 3

/* In the sandbox. No cell can bind so low a port, so no cell's server misses it. */
#define PROXY_HTTP_PORT 880
#define PROXY_URL "http://127.0.0.1:880"
#define PROXY_NAME_SERVER "127.0.0.1"

/* Names get their addresses from 127.128.0.0/9. */
#define PROXY_NAMES_START 0x7f800000U
#define PROXY_NAMES_MASK 0xff800000U

#define PROXY_MAX_CONNECTIONS 1024
#define PROXY_MAX_HEAD_BYTES (128 * KIB) /* of HTTP headers, and of a TLS ClientHello */
#define PROXY_HEAD_SECONDS 60            /* from the first byte of either to its last */
#define PROXY_CONNECT_SECONDS 30
#define PROXY_IDLE_SECONDS 3600 /* with no byte in either direction */
#define PROXY_REPORT_BURST 200
#define PROXY_REPORTS_PER_SECOND 20
#define PROXY_MAX_EVENT_BYTES (8 * KIB)

enum proxy_listener_kind {
	PROXY_HTTP,   /* for clients that honour the proxy variables */
	PROXY_DNS,    /* gives each name an address of its own */
	PROXY_DIRECT, /* a connection's local address and port tell where it is meant to go */
	PROXY_RESETS, /* a raw socket, which sees connections to a name's port with no listener */
	PROXY_LISTENER_KINDS
};

/* For `start`. */
extern const char *const proxy_listener_names[PROXY_LISTENER_KINDS];

struct proxy_listener {
	enum proxy_listener_kind kind;
	struct endpoint at;
	/* The sandbox works without this listener, but for clients that ignore the variables. */
	bool is_optional;
};

#define PROXY_MAX_LISTENERS (MAX_HOST_RULES + 6)

/*
 * Gives the listeners that a sandbox with these rules needs, and returns their count. A rule's
 * port is taken only on its host's own address, so a cell's server can have that port on 127.0.0.1.
 * A rule's address outside 127/8 can be reached directly once the sandbox's loopback has it.
 */
size_t proxy_listeners(const struct strlist *rules,
                       struct proxy_listener listeners[PROXY_MAX_LISTENERS]);

/*
 * Makes a non-blocking listener in the caller's network namespace, or gives -1 with errno. That
 * takes CAP_NET_BIND_SERVICE and CAP_NET_RAW there.
 */
int proxy_listener_open(const struct proxy_listener *listener);

/* Whether a client of this port, on the sandbox's 127.0.0.1 or ::1, would reach the proxy. */
bool proxy_has_local_port(const struct strlist *rules, uint16_t port);

/* The address, in the host's byte order, of a name that a rule spells out. 0 for other names. */
uint32_t proxy_listed_address(const struct strlist *rules, const char *name);
