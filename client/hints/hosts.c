#include "client/hints/hosts.h"

#include <string.h>

#include "common/alloc.h"
#include "common/strlist.h"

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

/* These indexes need several hosts, which the supervisor knows by a short name. */
static const struct {
	const char *host, *short_name;
} indexes[] = {
    {"pypi.org", "pypi"},           {"registry.npmjs.org", "npm"},
    {"index.crates.io", "crates"},  {"cloud.r-project.org", "cran"},
    {"cran.r-project.org", "cran"}, {"github.com", "github"},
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
	char *host = NULL;

	for (const struct clue *clue = clues; !host && clue < clues + COUNT_OF(clues); clue++)
		host = follow(clue, errors) ?: follow(clue, clue->only_in_errors ? "" : output);
	for (size_t i = 0; host && i < COUNT_OF(indexes); i++)
		if (strcmp(host, indexes[i].host) == 0)
			replace_string(&host, xstrdup(indexes[i].short_name));
	return host;
}
