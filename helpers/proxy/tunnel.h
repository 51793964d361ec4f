/*
 * The start of a tunnel, which CONNECT or a direct connection asks for. The server may speak at
 * once, but nothing of the client's is passed on until its first bytes have been checked.
 */
#pragma once

#include "helpers/proxy/connection.h"

/*
 * Port 80 is taken to carry HTTP, and needs no server yet: a user's own proxy would allow no tunnel
 * to that port.
 */
void tunnel_open(struct connection *connection);
void tunnel_step_greeting(struct connection *connection);

/* Whether the client's protocol must be known, and may not just be passed on. */
bool tunnel_must_know(const struct connection *connection);
