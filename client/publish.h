/* Makes a session's ports reachable from the host. A mapping is the text [HOST_PORT:]PORT. */
#pragma once

#include "client/connection.h"
#include "client/options.h"

#define MAPPING_RULE "[HOST_PORT:]PORT, with ports from 1 to 65535"

bool publish_is_valid(const char *mapping);

/* Sends `forward`, and returns the URL to open, for free(3). Gives NULL after a report. */
char *publish_port(struct connection *connection, const char *session, const char *mapping);

/* Acts on each --publish, with a notice of its URL. Failures are reported here. */
bool publish_all(struct connection *connection, const char *session, const struct options *options);

/*
 * The same, but a failure is only a notice. For a server, whose flags were set once for all its
 * instances, of which only the first can have a fixed port.
 */
void publish_what_is_possible(struct connection *connection, const char *session,
                              const struct options *options);
