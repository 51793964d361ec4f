#include "helpers/download/upstream.h"

#include <netdb.h>
#include <resolv.h>
#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "helpers/download/address.h"
#include "protocol/hosts.h"

#define LOOKUP_SECONDS 1

static const char *const schemes[] = {"http",   "https",   "socks4", "socks4a",
                                      "socks5", "socks5h", NULL};

const char *
variable_value(const struct strlist *variables, const char *name)
{
	char **entry = strlist_find_variable(variables, name);
	const char *equals = entry ? strchr(*entry, '=') : NULL;

	return equals && equals[1] ? equals + 1 : NULL;
}

/* An entry of no_proxy is "*", a range of addresses, or a host with its subdomains. */
static bool
entry_covers(const char *entry, const char *host, unsigned port)
{
	struct endpoint exempt;

	if (strcmp(entry, "*") == 0 || address_range_has(entry, host))
		return true;
	if (!host_rule_parse(entry + strspn(entry, "*."), &exempt) ||
	    (exempt.port && exempt.port != port) || !ends_with(host, exempt.host))
		return false;
	size_t before = strlen(host) - strlen(exempt.host);

	return before == 0 || host[before - 1] == '.';
}

static bool
is_exempt(const struct strlist *variables, const char *host, unsigned port)
{
	const char *list =
	    variable_value(variables, "no_proxy") ?: variable_value(variables, "NO_PROXY");
	char *entries = xasprintf("%s,127.0.0.0/8,::1", list ?: ""), *rest = entries;
	bool is_covered = strcmp(host, "localhost") == 0;

	for (char *entry; !is_covered && (entry = strsep(&rest, ", \t"));)
		is_covered = entry_covers(entry, host, port);
	free(entries);
	return is_covered;
}

/* NULL if the URL has no such part. */
static char *
get_part(CURLU *parts, CURLUPart part, unsigned flags)
{
	char *found = NULL;
	char *text = curl_url_get(parts, part, &found, flags) ? NULL : xstrdup(found);

	curl_free(found);
	return text;
}

static bool
read_url(struct upstream *upstream, const char *text)
{
	char *whole = xasprintf("%s%s", strstr(text, "://") ? "" : "http://", text);
	CURLU *parts = curl_url();

	if (!parts)
		fatal("out of memory");
	if (curl_url_set(parts, CURLUPART_URL, whole, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK) {
		char *scheme = get_part(parts, CURLUPART_SCHEME, 0);
		char *host = get_part(parts, CURLUPART_HOST, 0);
		char *port = get_part(parts, CURLUPART_PORT, CURLU_DEFAULT_PORT);

		if (scheme && host && equals_any(scheme, schemes))
			upstream->url = xasprintf("%s://%s:%s", scheme, host, port ?: "1080");
		upstream->user = get_part(parts, CURLUPART_USER, CURLU_URLDECODE);
		upstream->password = get_part(parts, CURLUPART_PASSWORD, CURLU_URLDECODE);
		free(scheme);
		free(host);
		free(port);
	}
	curl_url_cleanup(parts);
	free(whole);
	return upstream->url;
}

bool
upstream_choose(struct upstream *upstream, const struct strlist *variables, const char *host,
                unsigned port, bool is_plain, struct buf *why)
{
	const char *const names[] = {is_plain ? "http_proxy" : "https_proxy",
	                             is_plain ? "HTTP_PROXY" : "HTTPS_PROXY", "all_proxy",
	                             "ALL_PROXY"};

	*upstream = (struct upstream){0};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *value = variable_value(variables, names[i]);

		if (value)
			return is_exempt(variables, host, port) || read_url(upstream, value) ||
			       fail(why, "%s is not the URL of an HTTP or SOCKS proxy", names[i]);
	}
	return true;
}

bool
upstream_apply(const struct upstream *upstream, CURL *curl)
{
	return !(curl_easy_setopt(curl, CURLOPT_PROXY, upstream->url ?: "") ||
	         curl_easy_setopt(curl, CURLOPT_NOPROXY, "") ||
	         curl_easy_setopt(curl, CURLOPT_PROXYUSERNAME, upstream->user) ||
	         curl_easy_setopt(curl, CURLOPT_PROXYPASSWORD, upstream->password));
}

void
upstream_free(struct upstream *upstream)
{
	free(upstream->url);
	free(upstream->user);
	free(upstream->password);
	*upstream = (struct upstream){0};
}

bool
upstream_may_reach(const char *host, const struct strlist *named, char refused[INET6_ADDRSTRLEN])
{
	struct addrinfo *found;
	struct in6_addr address;

	/* Where no name server answers, each connection would otherwise wait for ten seconds. */
	if (res_init() == 0) {
		_res.retrans = LOOKUP_SECONDS;
		_res.retry = 1;
	}
	*refused = '\0';
	/* As libcurl does, after RFC 6761. */
	if (getaddrinfo(ends_with(host, ".localhost") ? "127.0.0.1" : host, NULL,
	                &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
		return true;
	for (struct addrinfo *each = found; each; each = each->ai_next)
		if (address_of_socket(each->ai_addr, each->ai_addrlen, &address) &&
		    !address_is_allowed(&address, named))
			address_format(&address, refused);
	freeaddrinfo(found);
	return !*refused;
}
