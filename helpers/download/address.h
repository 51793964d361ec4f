/* Which addresses a download or the proxy may connect to. No I/O. */
#pragma once

#include <netinet/in.h>

#include "common/strlist.h"

/* An IPv4 address is held in its IPv4-mapped form, so each address has one value. */
bool address_parse(const char *text, struct in6_addr *address);
bool address_of_socket(const struct sockaddr *socket, size_t size, struct in6_addr *address);
void address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN]);

/* Whether `range` is ADDRESS/BITS, and `text` an address in that range. */
bool address_range_has(const char *range, const char *text);

/* Whether the address is public or listed in `named`. Host names and ranges there are ignored. */
bool address_is_allowed(const struct in6_addr *address, const struct strlist *named);
