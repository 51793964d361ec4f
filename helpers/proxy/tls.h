/* The proxy's two parts in TLS: a server to the sandbox, and a client to the real server. */
#pragma once

#include <openssl/ssl.h>

#include "protocol/json.h"

/* Takes `start`'s `authority`, and reads the user's authorities while their files are in reach. */
bool tls_load(const struct json *authority, struct buf *why);

/* These speak only HTTP/1. `name` may be an address. */
SSL *tls_new_server(const char *name);
SSL *tls_new_client(const char *name);
