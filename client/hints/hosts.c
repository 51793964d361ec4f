#include "client/hints/hosts.h"

#include <string.h>

#include "common/alloc.h"
#include "common/strlist.h"
#include "protocol/hosts.h"

#define DIGITS "0123456789"
#define HOST_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS ".-"
#define MAX_HOST_CHARS 253

/* The surest come first. */
static const struct clue {
	const char *phrase;
	const char *host;    /* NULL if the host, or its URL, follows the phrase */
	bool only_in_errors; /* ordinary output has the phrase too */
} clues[] = {
    {.phrase = "unable to access '"},
    {.phrase = "resolve host: "},
    {.phrase = "resolve host address \xe2\x80\x98"},
    {.phrase = "resolve host address '"},
    {.phrase = "(host='"},
    {.phrase = "getaddrinfo EAI_AGAIN "},
    {.phrase = "getaddrinfo ENOTFOUND "},
    {.phrase = "dial tcp: lookup "},
    {.phrase = "Looking in indexes: "},
    {.phrase = "(from versions: none)", .host = "pypi"},
    {.phrase = "Exit handler never called", .host = "npm"},
    {.phrase = "https://", .only_in_errors = true},
    {.phrase = "http://", .only_in_errors = true},
};

/* The HOST[:PORT] at the start of a text or of its URL, for free(3); or NULL. */
static char *
take_host(const char *text)
{
	if (starts_with(text, "https://") || starts_with(text, "http://"))
		text = strchr(text, '/') + strlen("//");

	/* What comes before an @ is a user, or a token. */
	const char *at = memrchr(text, '@', strcspn(text, "/ \t\n'\""));
	const char *host = at ? at + 1 : text;
	size_t len = strspn(host, HOST_CHARS);

	while (len > 0 && host[len - 1] == '.')
		len--;
	if (len > MAX_HOST_CHARS || *host == '-' || !memchr(host, '.', len))
		return NULL;
	if (host[len] == ':' && strspn(host + len + 1, DIGITS) > 0)
		len += 1 + MIN(strspn(host + len + 1, DIGITS), strlen("65535"));
	return xstrndup(host, len);
}

static char *
follow(const struct clue *clue, const char *text)
{
	const char *found = strstr(text, clue->phrase);

	if (!found)
		return NULL;
	return clue->host ? xstrdup(clue->host) : take_host(found + strlen(clue->phrase));
}

char *
hosts_guess(const char *errors, const char *output)
{
	struct endpoint target;
	char *host = NULL;

	for (const struct clue *clue = clues; !host && clue < clues + COUNT_OF(clues); clue++)
		host = follow(clue, errors) ?: follow(clue, clue->only_in_errors ? "" : output);
	if (!host || !endpoint_parse(host, strlen(host), &target))
		return host;
	/* An index needs several hosts. */
	target.port = target.port ?: HTTPS_PORT;
	if (host_short_name(&target))
		replace_string(&host, xstrdup(host_short_name(&target)));
	return host;
}
