#include "helpers/download/url.h"

#include <curl/curl.h>
#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "helpers/download/address.h"

/* With an older libcurl, names that are not ASCII are refused. */
#ifndef CURLU_PUNYCODE
#define CURLU_PUNYCODE 0
#endif

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_."

static bool
check(CURLUcode code, struct buf *why)
{
	return code == CURLUE_OK ||
	       fail(why, "this is not a valid URL: %s", curl_url_strerror(code));
}

static bool
get(CURLU *parts, CURLUPart part, unsigned flags, char **text, struct buf *why)
{
	char *found = NULL;
	bool ok = check(curl_url_get(parts, part, &found, flags), why);

	replace_string(text, xstrdup(ok ? found : ""));
	curl_free(found);
	return ok;
}

/* Puts the host in ASCII and lower case, and gives the URL that results. */
static bool
normalise(CURLU *parts, struct url *url, struct buf *why)
{
	if (!get(parts, CURLUPART_HOST, CURLU_PUNYCODE, &url->host, why))
		return false;
	for (char *c = url->host; *c; c++)
		if (*c >= 'A' && *c <= 'Z')
			*c += 'a' - 'A';
	/* Setting an IPv6 host again would lose its zone. */
	return (url->host[0] == '[' ||
	        check(curl_url_set(parts, CURLUPART_HOST, url->host, 0), why)) &&
	       get(parts, CURLUPART_URL, CURLU_NO_DEFAULT_PORT, &url->whole, why);
}

static bool
read_url(const char *text, struct url *url, struct buf *why)
{
	static const CURLUPart credentials[] = {CURLUPART_USER, CURLUPART_PASSWORD,
	                                        CURLUPART_OPTIONS};
	CURLU *parts = curl_url();
	char *port = NULL;

	if (!parts)
		fatal("out of memory");

	bool ok =
	    check(curl_url_set(parts, CURLUPART_URL, text, 0), why) && normalise(parts, url, why);

	for (size_t i = 0; ok && i < COUNT_OF(credentials); i++)
		ok = check(curl_url_set(parts, credentials[i], NULL, 0), why);
	ok = ok && get(parts, CURLUPART_URL, CURLU_NO_DEFAULT_PORT, &url->shown, why) &&
	     get(parts, CURLUPART_PORT, CURLU_DEFAULT_PORT, &port, why);
	url->port = ok ? strtoul(port, NULL, 10) : 0;
	free(port);
	curl_url_cleanup(parts);
	return ok;
}

static bool
bare_host(struct url *url, struct buf *why)
{
	char *host = url->host, text[INET6_ADDRSTRLEN];
	size_t len = strlen(host);
	struct in6_addr address;

	if (host[0] == '[') {
		host[len - 1] = '\0';
		if (!address_parse(host + 1, &address))
			return fail(why, "the URL's host is not an IPv6 address");
		address_format(&address, text);
		replace_string(&url->host, xstrdup(text));
		return true;
	}
	if (len == 0 || host[0] == '.' || strstr(host, "..") || strspn(host, NAME_CHARACTERS) < len)
		return fail(why, "the URL's host is not a valid name");
	if (host[len - 1] == '.')
		host[len - 1] = '\0';
	return true;
}

bool
url_parse(const char *text, struct url *url, struct buf *why)
{
	struct url first = {0};

	*url = first;
	if (strncasecmp(text, "http://", strlen("http://")) != 0 &&
	    strncasecmp(text, "https://", strlen("https://")) != 0)
		return fail(why, "the URL must start with http:// or https://");
	if (strlen(text) > URL_MAX_BYTES)
		return fail(why, "a URL may have at most %zu bytes", URL_MAX_BYTES);

	/* Twice, since a name in ASCII may turn out to be another spelling of an address. */
	bool ok =
	    read_url(text, &first, why) && read_url(first.whole, url, why) && bare_host(url, why);

	url_free(&first);
	return ok;
}

void
url_free(struct url *url)
{
	free(url->whole);
	free(url->shown);
	free(url->host);
}
