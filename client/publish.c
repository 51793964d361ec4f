#include "client/publish.h"

#include <inttypes.h>
#include <string.h>

#include "client/console.h"
#include "client/remedy.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

/* Docker's users put this before a host's port. No other address is ever bound. */
#define HOST_ADDRESS "127.0.0.1:"

struct mapping {
	long host_port; /* 0 for any */
	long port;
};

/* Returns what follows the port, or NULL. */
static const char *
parse_port(const char *text, long *port)
{
	size_t digits = strspn(text, "0123456789");

	*port = digits > 0 ? strtol(text, NULL, 10) : 0;
	return *port >= 1 && *port <= UINT16_MAX ? text + digits : NULL;
}

static bool
parse(const char *text, struct mapping *mapping)
{
	bool has_address =
	    starts_with(text, HOST_ADDRESS) && strchr(text + strlen(HOST_ADDRESS), ':');
	const char *rest =
	    parse_port(text + (has_address ? strlen(HOST_ADDRESS) : 0), &mapping->port);

	mapping->host_port = 0;
	if (rest && *rest == ':') {
		mapping->host_port = mapping->port;
		rest = parse_port(rest + 1, &mapping->port);
	}
	return rest && !*rest;
}

bool
publish_is_valid(const char *mapping)
{
	return parse(mapping, &(struct mapping){0});
}

/* Returns the URL, for free(3); or NULL, and the cause in `why`. */
static char *
forward(struct connection *connection, const char *session, const char *text, struct buf *why)
{
	struct buf *request = connection_begin(connection, "forward");
	struct mapping mapping;
	char *url = NULL;

	parse(text, &mapping);
	json_put_string(request, "session", session);
	json_put_integer(request, "port", mapping.port);
	if (mapping.host_port)
		json_put_integer(request, "host_port", mapping.host_port);

	struct json *response = connection_ask(connection);
	char *cause = remedy_explain(json_get(response, "error"));

	if (!json_bool(json_get(response, "ok"), false))
		fail(why, "%s", response ? cause : "the supervisor did not answer");
	else
		url = xasprintf("http://127.0.0.1:%" PRId64 "/",
		                json_integer(json_get(response, "host_port"), 0));
	free(cause);
	json_free(response);
	return url;
}

static const char *
port_of(const char *mapping)
{
	return strchr(mapping, ':') ? strrchr(mapping, ':') + 1 : mapping;
}

char *
publish_port(struct connection *connection, const char *session, const char *mapping)
{
	struct buf why = {0};
	char *url = forward(connection, session, mapping, &why);

	if (!url)
		complain("cannot publish port %s: %s", port_of(mapping), buf_string(&why));
	buf_free(&why);
	return url;
}

/* Takes over `url`. */
static void
announce(const char *mapping, char *url)
{
	notify("the session's port %s is at %s", port_of(mapping), url);
	free(url);
}

bool
publish_all(struct connection *connection, const char *session, const struct options *options)
{
	const struct strlist *mappings = &options->repeated[FLAG_PUBLISH];

	for (size_t i = 0; i < mappings->count; i++) {
		char *url = publish_port(connection, session, mappings->items[i]);

		if (!url)
			return false;
		announce(mappings->items[i], url);
	}
	return true;
}

void
publish_what_is_possible(struct connection *connection, const char *session,
                         const struct options *options)
{
	const struct strlist *mappings = &options->repeated[FLAG_PUBLISH];

	for (size_t i = 0; i < mappings->count; i++) {
		struct buf why = {0};
		char *url = forward(connection, session, mappings->items[i], &why);

		if (url)
			announce(mappings->items[i], url);
		else
			notify("--publish %s is left out: %s", mappings->items[i],
			       buf_string(&why));
		buf_free(&why);
	}
}
