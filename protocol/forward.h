/*
 * Between the supervisor and the program lib/cellar/forward, which serves one forwarded port.
 *
 * `forward PORT` has the host's listener as FORWARD_LISTENER_FD. Its standard input is a socket, on
 * which it gets an enum forward_network in one byte. It connects each client to PORT on the
 * loopback of that network.
 */
#pragma once

#define FORWARD_LISTENER_FD 3

#define MAX_FORWARDED_PORTS 64 /* of a session */

/* Of each port. More clients wait to be accepted. */
#define FORWARD_MAX_CONNECTIONS 1024
#define FORWARD_CONNECT_SECONDS 30
#define FORWARD_IDLE_SECONDS 86400 /* with no byte in either direction */

enum forward_network {
	FORWARD_IN_SANDBOX = 's', /* comes with the network namespace */
	FORWARD_ON_HOST = 'h',
};
