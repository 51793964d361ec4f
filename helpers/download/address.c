#include "helpers/download/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/alloc.h"

#define IPV4_AT 12 /* where the mapped and NAT64 forms hold an IPv4 address */

struct range {
	uint8_t start[16];
	unsigned bits;
};

/* clang-format off */
static const struct range special_ipv4[] = {
	{{0}, 8},             /* this host */
	{{10}, 8},            /* private */
	{{100, 64}, 10},      /* shared by carriers */
	{{127}, 8},           /* loopback */
	{{169, 254}, 16},     /* link-local */
	{{172, 16}, 12},      /* private */
	{{192, 0, 0}, 24},    /* protocol assignments */
	{{192, 0, 2}, 24},    /* documentation */
	{{192, 88, 99}, 24},  /* 6to4 relays */
	{{192, 168}, 16},     /* private */
	{{198, 18}, 15},      /* benchmarks */
	{{198, 51, 100}, 24}, /* documentation */
	{{203, 0, 113}, 24},  /* documentation */
	{{224}, 3},           /* multicast, reserved and broadcast */
};

static const struct range global_ipv6 = {{0x20}, 3};
static const struct range nat64 = {{0x00, 0x64, 0xff, 0x9b}, 96};
static const struct range special_ipv6[] = {
	{{0x20, 0x01}, 23},             /* protocol assignments, such as Teredo */
	{{0x20, 0x01, 0x0d, 0xb8}, 32}, /* documentation */
	{{0x20, 0x02}, 16},             /* 6to4 */
	{{0x3f, 0xff}, 20},             /* documentation */
};
/* clang-format on */

static bool
is_in(const uint8_t *bytes, const struct range *range)
{
	for (unsigned bit = 0; bit < range->bits; bit++)
		if ((bytes[bit / 8] ^ range->start[bit / 8]) & (0x80 >> bit % 8))
			return false;
	return true;
}

static bool
is_in_any(const uint8_t *bytes, const struct range *ranges, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (is_in(bytes, &ranges[i]))
			return true;
	return false;
}

static bool
is_public(const struct in6_addr *address)
{
	const uint8_t *bytes = address->s6_addr;

	if (IN6_IS_ADDR_V4MAPPED(address) || is_in(bytes, &nat64))
		return !is_in_any(bytes + IPV4_AT, special_ipv4, COUNT_OF(special_ipv4));
	return is_in(bytes, &global_ipv6) &&
	       !is_in_any(bytes, special_ipv6, COUNT_OF(special_ipv6));
}

static struct in6_addr
map_ipv4(struct in_addr ipv4)
{
	struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};

	memcpy(address.s6_addr + IPV4_AT, &ipv4, sizeof(ipv4));
	return address;
}

bool
address_parse(const char *text, struct in6_addr *address)
{
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) != 1)
		return inet_pton(AF_INET6, text, address) == 1;
	*address = map_ipv4(ipv4);
	return true;
}

bool
address_of_socket(const struct sockaddr *socket, size_t size, struct in6_addr *address)
{
	if (socket->sa_family == AF_INET && size >= sizeof(struct sockaddr_in))
		*address = map_ipv4(((const struct sockaddr_in *)socket)->sin_addr);
	else if (socket->sa_family == AF_INET6 && size >= sizeof(struct sockaddr_in6))
		*address = ((const struct sockaddr_in6 *)socket)->sin6_addr;
	else
		return false;
	return true;
}

void
address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
	if (IN6_IS_ADDR_V4MAPPED(address))
		inet_ntop(AF_INET, address->s6_addr + IPV4_AT, text, INET6_ADDRSTRLEN);
	else
		inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

bool
address_range_has(const char *range, const char *text)
{
	const char *slash = strchrnul(range, '/');
	char *first = xstrndup(range, slash - range), *end;
	struct in6_addr start, address;
	bool is_valid = *slash && address_parse(first, &start) && address_parse(text, &address);
	struct range parsed = {.bits = strchr(first, ':') ? 0 : 8 * IPV4_AT};

	free(first);
	if (!is_valid)
		return false;
	unsigned long bits = strtoul(slash + 1, &end, 10);

	if (end == slash + 1 || *end || bits > 8 * sizeof(start) - parsed.bits)
		return false;
	parsed.bits += bits;
	memcpy(parsed.start, &start, sizeof(start));
	return is_in(address.s6_addr, &parsed);
}

bool
address_is_allowed(const struct in6_addr *address, const struct strlist *named)
{
	struct in6_addr other;

	for (size_t i = 0; i < named->count; i++)
		if (address_parse(named->items[i], &other) && IN6_ARE_ADDR_EQUAL(address, &other))
			return true;
	return is_public(address);
}
