/*
 * An http or https URL, parsed once, so that the host that is checked is the host that is fetched.
 */
#pragma once

#include "common/buf.h"

#define URL_MAX_BYTES (16 * KIB)

struct url {
	char *whole; /* normalised. It may hold credentials */
	char *shown; /* the same without credentials */
	char *host;  /* ASCII in lower case, with no brackets and no trailing dot */
	unsigned port;
};

/* The cause in `why` quotes nothing of the text. Call url_free() either way. */
bool url_parse(const char *text, struct url *url, struct buf *why);
void url_free(struct url *url);
