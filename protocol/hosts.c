#include "protocol/hosts.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define MAX_NAME_BYTES 253
#define MAX_LABEL_BYTES 63
#define MAX_SECRET_NAME_BYTES 255
#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define RULES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct short_name {
	const char *name;
	const char *const *rules;
} short_names[] = {
    {"pypi", RULES("pypi.org", "files.pythonhosted.org")},
    {"npm", RULES("registry.npmjs.org", "registry.yarnpkg.com")},
    {"crates", RULES("crates.io", "index.crates.io", "static.crates.io")},
    {"cran", RULES("cloud.r-project.org", "cran.r-project.org", "cran.rstudio.com")},
    {"github",
     RULES("github.com", "api.github.com", "codeload.github.com", "*.githubusercontent.com")},
};

static bool
spell_address(char host[HOST_SIZE])
{
	struct in6_addr address;

	if (inet_pton(AF_INET6, host, &address) != 1)
		return inet_pton(AF_INET, host, &address) == 1;
	if (IN6_IS_ADDR_V4MAPPED(&address))
		return inet_ntop(AF_INET, &address.s6_addr32[3], host, HOST_SIZE);
	return inet_ntop(AF_INET6, &address, host, HOST_SIZE);
}

/* Resolvers take a name that ends in a number for an address. */
static bool
is_number(const char *label)
{
	return starts_with(label, "0x") ? !label[2 + strspn(label + 2, DIGITS "abcdef")]
	                                : !label[strspn(label, DIGITS)];
}

static bool
is_name(const char *name)
{
	for (const char *label = name;;) {
		size_t len = strspn(label, LOWER_CASE DIGITS "-_");

		if (len == 0 || len > MAX_LABEL_BYTES)
			return false;
		if (label[len] != '.')
			return !label[len] && !is_number(label) && strlen(name) <= MAX_NAME_BYTES;
		label += len + 1;
	}
}

bool
host_normalise(const char *text, size_t len, char host[HOST_SIZE])
{
	if (len > 0 && text[len - 1] == '.')
		len--;
	if (len == 0 || len >= HOST_SIZE || memchr(text, '\0', len))
		return false;
	for (size_t i = 0; i < len; i++)
		host[i] = text[i] >= 'A' && text[i] <= 'Z' ? text[i] + 'a' - 'A' : text[i];
	host[len] = '\0';
	return spell_address(host) || is_name(host);
}

bool
host_is_address(const char *host)
{
	return strchr(host, ':') || !host[strspn(host, DIGITS ".")];
}

bool
host_matches(const char *pattern, const char *host)
{
	return pattern[0] == '*' ? ends_with(host, pattern + 1) : strcmp(pattern, host) == 0;
}

static bool
parse_port(const char *text, const char *end, uint16_t *port)
{
	unsigned number = 0;

	for (; text < end && isdigit((unsigned char)*text) && number <= UINT16_MAX; text++)
		number = 10 * number + (unsigned)(*text - '0');
	*port = (uint16_t)number;
	return text == end && number > 0 && number <= UINT16_MAX;
}

bool
endpoint_parse(const char *text, size_t len, struct endpoint *endpoint)
{
	const char *end = text + len, *rest;

	endpoint->port = 0;
	if (len > 0 && text[0] == '[') {
		rest = memchr(text, ']', len);
		if (!rest || !memchr(text, ':', rest - text) ||
		    !host_normalise(text + 1, rest - text - 1, endpoint->host))
			return false;
		rest++;
	} else {
		rest = (const char *)memchr(text, ':', len) ?: end;
		if (!host_normalise(text, rest - text, endpoint->host))
			return false;
	}
	return rest == end || (*rest == ':' && parse_port(rest + 1, end, &endpoint->port));
}

bool
endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
	return a->port == b->port && strcmp(a->host, b->host) == 0;
}

const char *
endpoint_format(char text[ENDPOINT_SIZE], const struct endpoint *endpoint)
{
	bool is_ipv6 = strchr(endpoint->host, ':');
	int len = snprintf(text, ENDPOINT_SIZE, is_ipv6 ? "[%s]" : "%s", endpoint->host);

	if (endpoint->port)
		snprintf(text + len, ENDPOINT_SIZE - len, ":%u", endpoint->port);
	return text;
}

static bool
is_web_port(uint16_t port)
{
	return port == HTTP_PORT || port == HTTPS_PORT;
}

const char *
endpoint_format_rule(char text[ENDPOINT_SIZE], const struct endpoint *endpoint)
{
	struct endpoint rule = *endpoint;

	if (is_web_port(rule.port))
		rule.port = 0;
	return endpoint_format(text, &rule);
}

bool
host_rule_parse(const char *text, struct endpoint *rule)
{
	rule->port = 0;
	if (!starts_with(text, "*."))
		return host_normalise(text, strlen(text), rule->host) ||
		       endpoint_parse(text, strlen(text), rule);
	if (!endpoint_parse(text + 2, strlen(text + 2), rule) || host_is_address(rule->host))
		return false;
	memmove(rule->host + 2, rule->host, strlen(rule->host) + 1);
	memcpy(rule->host, text, 2);
	return true;
}

bool
host_rule_matches(const struct endpoint *rule, const struct endpoint *endpoint)
{
	return (rule->port ? rule->port == endpoint->port : is_web_port(endpoint->port)) &&
	       host_matches(rule->host, endpoint->host);
}

static bool
any_matches(const char *const *rules, const struct endpoint *endpoint)
{
	struct endpoint rule;

	for (; rules && *rules; rules++)
		if (host_rule_parse(*rules, &rule) && host_rule_matches(&rule, endpoint))
			return true;
	return false;
}

bool
host_rules_match(const struct strlist *rules, const struct endpoint *endpoint)
{
	return any_matches((const char *const *)rules->items, endpoint);
}

const char *
host_short_name(const struct endpoint *endpoint)
{
	for (size_t i = 0; i < COUNT_OF(short_names); i++)
		if (any_matches(short_names[i].rules, endpoint))
			return short_names[i].name;
	return NULL;
}

/* A URL may hold a password, so only its host is quoted. */
static bool
explain_url(const char *authority, struct buf *why)
{
	size_t len = strcspn(authority, "/?#");
	const char *at_sign = memrchr(authority, '@', len);
	const char *host = at_sign ? at_sign + 1 : authority;
	struct endpoint endpoint;

	fail(why, "a URL is not a host: give only HOST[:PORT]");
	if (endpoint_parse(host, authority + len - host, &endpoint))
		fail(why, ", as in %s", ENDPOINT_TEXT(&endpoint));
	return false;
}

static bool
explain(const char *text, struct buf *why)
{
	const char *scheme_end = strstr(text, "://");

	if (scheme_end || strchr(text, '@'))
		return explain_url(scheme_end ? scheme_end + 3 : text, why);
	fail(why, "\"%.300s\" is not a host: ", text);
	if (strcmp(text, "*") == 0)
		return fail(why, "for every host, use --network host");
	if (strchr(text, '/'))
		return fail(why, "give HOST[:PORT], with no path or range of addresses");
	if (strpbrk(text, ", "))
		return fail(why, "give each host by itself");
	fail(why, "give a name in ASCII, *.NAME or an address, perhaps with :PORT, or one of");
	for (size_t i = 0; i < COUNT_OF(short_names); i++)
		fail(why, "%s %s", i > 0 ? "," : "", short_names[i].name);
	return false;
}

static bool
add_rule(struct strlist *rules, const char *text, struct buf *why)
{
	char spelled[ENDPOINT_SIZE];
	struct endpoint rule;

	if (!host_rule_parse(text, &rule))
		return explain(text, why);
	if (strlist_contains(rules, endpoint_format(spelled, &rule)))
		return true;
	if (rules->count >= MAX_HOST_RULES)
		return fail(why, "a session may name at most %d hosts; *.NAME covers many",
		            MAX_HOST_RULES);
	strlist_add(rules, spelled);
	return true;
}

bool
host_rules_add(struct strlist *rules, const char *text, struct buf *why)
{
	const char *const *meant = RULES(text);

	for (size_t i = 0; i < COUNT_OF(short_names); i++)
		if (strcasecmp(text, short_names[i].name) == 0)
			meant = short_names[i].rules;
	for (; *meant; meant++)
		if (!add_rule(rules, *meant, why))
			return false;
	return true;
}

bool
secret_check(const char *name, const char *value, size_t value_len, struct buf *why)
{
	size_t len = strspn(name, UPPER_CASE LOWER_CASE DIGITS "_");

	/* A wrong name may well be a value, given in the wrong place. */
	if (len == 0 || name[len] || isdigit((unsigned char)name[0]) || len > MAX_SECRET_NAME_BYTES)
		return fail(why, "a secret's name must be a variable's name, such as API_TOKEN");
	if (value_len < MIN_SECRET_BYTES || value_len > MAX_SECRET_BYTES)
		return fail(why, "the secret %s must have from %d to %zu bytes", name,
		            MIN_SECRET_BYTES, MAX_SECRET_BYTES);
	for (size_t i = 0; i < value_len; i++)
		if ((unsigned char)value[i] < ' ' || value[i] == 0x7f)
			return fail(why,
			            "the secret %s has a line break or another control character, "
			            "which no header can hold",
			            name);
	return (value[0] != ' ' && value[value_len - 1] != ' ') ||
	       fail(why, "the secret %s begins or ends with a space, which a header would lose",
	            name);
}
