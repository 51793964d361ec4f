/*
 * The hosts of `allow_hosts` and `secrets`. No I/O.
 *
 * A host has one spelling: a name in lower case without a final dot, or an address as inet_ntop(3)
 * writes it, without brackets. An IPv4-mapped address is spelled as IPv4.
 *
 * A rule is HOST[:PORT], with brackets around an IPv6 address that has a port. Its host may be
 * *.NAME, which covers the subdomains of NAME but not NAME. No port means 80 and 443.
 */
#pragma once

#include <stdint.h>

#include "common/strlist.h"

#define HOST_SIZE 256      /* with "*." and the NUL */
#define MAX_HOST_RULES 256 /* of a session, with short names expanded, and its secrets' hosts */
#define MAX_SECRETS 64
#define MIN_SECRET_BYTES 4 /* a shorter value would be masked all over every response */
#define MAX_SECRET_BYTES (16 * KIB)

#define HTTP_PORT 80
#define HTTPS_PORT 443

struct endpoint {
	char host[HOST_SIZE];
	uint16_t port; /* 0 if none was given */
};

/* False for what is no host, and for addresses in odd forms such as 0x7f.1. */
bool host_normalise(const char *text, size_t len, char host[HOST_SIZE]);
bool host_is_address(const char *host);

/* `pattern` is a rule's host. */
bool host_matches(const char *pattern, const char *host);

/* HOST[:PORT], as in a URL. */
bool endpoint_parse(const char *text, size_t len, struct endpoint *endpoint);
bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

/* HOST[:PORT]. Valid to the block's end. */
#define ENDPOINT_TEXT(endpoint) endpoint_format((char[ENDPOINT_SIZE]){0}, endpoint)
#define ENDPOINT_SIZE (HOST_SIZE + sizeof("[]:65535"))
const char *endpoint_format(char text[ENDPOINT_SIZE], const struct endpoint *endpoint);

/* The usual rule for an endpoint: without its port if that is 80 or 443. */
#define ENDPOINT_RULE(endpoint) endpoint_format_rule((char[ENDPOINT_SIZE]){0}, endpoint)
const char *endpoint_format_rule(char text[ENDPOINT_SIZE], const struct endpoint *endpoint);

/* Reads one rule. It knows no short names. */
bool host_rule_parse(const char *text, struct endpoint *rule);
bool host_rule_matches(const struct endpoint *rule, const struct endpoint *endpoint);

/*
 * Adds what a user gave, which is a rule or a short name, to a list of rules in their one spelling.
 * Adds no rule twice, and fails past MAX_HOST_RULES.
 */
bool host_rules_add(struct strlist *rules, const char *text, struct buf *why);
bool host_rules_match(const struct strlist *rules, const struct endpoint *endpoint);

/* The short name that has a rule for this endpoint, such as "pypi", or NULL. */
const char *host_short_name(const struct endpoint *endpoint);

/* Whether a secret has a variable's name, and a value that fits in a header. Quotes no value. */
bool secret_check(const char *name, const char *value, size_t value_len, struct buf *why);
