/*
 * One GET, into a file that appears whole or not at all. It uses no proxy and no .netrc.
 * $SSL_CERT_FILE names the certificates to trust, in place of the system's bundle.
 */
#pragma once

#include "common/strlist.h"
#include "protocol/errors.h"
#include "helpers/download/url.h"
#include "helpers/files/beneath.h"

struct fetch {
	const struct url *url;
	struct beneath place;     /* its `why` gets every failure */
	struct strlist addresses; /* those that are allowed though they are not public */
	int64_t max_bytes;
	double seconds;

	int64_t bytes;
	char *redirect; /* if set, nothing was written. It may hold credentials. For free(3). */
};

/* `forbidden` for an address that is not allowed, `limit` for size and time, else `tool_failed`. */
enum error_code fetch_run(struct fetch *fetch);
