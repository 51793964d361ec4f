/* What becomes of a `pending_approval` frame on any of our connections. */
#pragma once

#include "client/connection.h"

/*
 * At a terminal it asks the user, and waits. Otherwise a private supervisor's call is denied, since
 * nobody else could answer it, and a shared one's is announced.
 */
void approval_request(struct connection *connection, const struct json *frame);

/* For a program whose standard input is a protocol's, even if it is a terminal. */
void approval_never_ask(void);

/* The tool and target of a frame or a response, with controls escaped. For free(3). */
char *approval_describe(const struct json *frame);

/* As approval_request(), for a server, which never asks, and shows notices in its own way. */
void approval_announce(struct connection *connection, const struct json *frame);
