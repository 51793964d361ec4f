#include "helpers/proxy/destination.h"

#include <stdio.h>
#include <string.h>

bool
destination_take_name(struct destination *destination, const char *name, const char *place,
                      struct problem *problem)
{
	const char *host = destination->target.host;
	bool is_here = strcmp(host, "127.0.0.1") == 0 || strcmp(host, "::1") == 0;
	bool means_here = strcmp(name, "localhost") == 0 || ends_with(name, ".localhost");

	if (strcmp(name, host) != 0 && !(is_here && means_here))
		return problem_set(problem, PROBLEM_NAME,
		                   "a connection to %s names %s in %s; connect to that host "
		                   "itself, which needs its own --allow-host",
		                   ENDPOINT_TEXT(&destination->target), name, place);
	snprintf(destination->name, sizeof(destination->name), "%s", name);
	return true;
}

static bool
follow_connect(struct destination *destination, const char *text, struct problem *problem)
{
	struct endpoint target;

	if (destination->is_fixed)
		return problem_set(
		    problem, PROBLEM_BAD_REQUEST,
		    "%s cannot be used as a proxy, since its targets would go unchecked",
		    ENDPOINT_TEXT(&destination->target));
	if (!endpoint_parse(text, strlen(text), &target) || target.port == 0)
		return problem_set(problem, PROBLEM_BAD_REQUEST, "CONNECT needs a valid HOST:PORT");
	*destination = (struct destination){target, .is_fixed = true};
	memcpy(destination->name, target.host, sizeof(target.host));
	return true;
}

static bool
follow_url(struct destination *destination, const char *url, const char **path,
           struct problem *problem)
{
	bool has_tls = strncasecmp(url, "https://", strlen("https://")) == 0;
	struct endpoint target;

	if (!has_tls && strncasecmp(url, "http://", strlen("http://")) != 0)
		return problem_set(problem, PROBLEM_BAD_REQUEST,
		                   "a request to the proxy needs a whole http or https URL");
	const char *host = strchr(url, '/') + 2, *end = host + strcspn(host, "/?#");
	const char *at_sign = memrchr(host, '@', end - host);

	host = at_sign ? at_sign + 1 : host;
	if (!endpoint_parse(host, end - host, &target))
		return problem_set(problem, PROBLEM_BAD_REQUEST,
		                   "a request's URL has no valid host");
	target.port = target.port ?: has_tls ? HTTPS_PORT : HTTP_PORT;
	if (!destination->is_fixed)
		*destination = (struct destination){target, .has_tls = has_tls};
	*path = end;
	return destination_take_name(destination, target.host, "a URL", problem);
}

bool
destination_follow(struct destination *destination, const struct message *request,
                   const char **path, struct problem *problem)
{
	const char *host = message_header(request, "Host");
	struct endpoint named;

	*path = request->start.data;
	if (request->parser.method == HTTP_CONNECT)
		return follow_connect(destination, *path, problem);
	if (!(destination->is_fixed && (**path == '/' || strcmp(*path, "*") == 0)) &&
	    !follow_url(destination, *path, path, problem))
		return false;
	if (!host)
		return true;
	if (message_count(request, "Host") > 1 || !endpoint_parse(host, strlen(host), &named))
		return problem_set(problem, PROBLEM_BAD_REQUEST,
		                   "a request to %s needs one valid Host header",
		                   ENDPOINT_TEXT(&destination->target));
	return destination_take_name(destination, named.host, "its Host header", problem);
}

bool
destination_equal(const struct destination *a, const struct destination *b)
{
	return endpoint_equal(&a->target, &b->target) && a->is_fixed == b->is_fixed &&
	       a->has_tls == b->has_tls && (!a->has_tls || strcmp(a->name, b->name) == 0);
}

secret_set
destination_secrets(const struct destination *destination, bool has_tls)
{
	struct endpoint named = {.port = destination->target.port};

	memcpy(named.host, destination->name, sizeof(named.host));
	return secrets_of(&destination->target, has_tls) | secrets_of(&named, has_tls);
}
