/*
 * One GET, into a file that appears whole or not at all. It uses no .netrc.
 * `variables` may name a proxy (upstream.h), and with SSL_CERT_FILE the certificates to trust in
 * place of the system's bundle.
 */
#pragma once

#include "common/strlist.h"
#include "helpers/download/url.h"
#include "helpers/files/beneath.h"
#include "protocol/errors.h"

struct fetch {
	const struct url *url;
	struct beneath place;     /* every failure goes to `place.why` */
	struct strlist addresses; /* allowed although not public */
	struct strlist variables; /* NAME=VALUE */
	int64_t max_bytes;
	double seconds;

	int64_t bytes;
	char *redirect; /* for free(3); may hold credentials. If set, nothing was written */
};

/* `forbidden` for an address that is not allowed, `limit` for size and time, else `tool_failed`. */
enum error_code fetch_run(struct fetch *fetch);
