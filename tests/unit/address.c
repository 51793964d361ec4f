#include "helpers/download/address.h"

#include <arpa/inet.h>

#include "tests/unit/unit.h"

/* clang-format off */
static const char *const special[] = {
	"0.0.0.0", "0.1.2.3", "10.0.0.0", "10.255.255.255", "100.64.0.0", "100.127.255.255",
	"127.0.0.1", "127.255.255.254", "169.254.0.1", "172.16.0.0", "172.31.255.255", "192.0.0.1",
	"192.0.2.1", "192.88.99.1", "192.168.1.1", "198.18.0.0", "198.19.255.255", "198.51.100.1",
	"203.0.113.1", "224.0.0.1", "240.0.0.1", "255.255.255.255",
	"::", "::1", "fe80::1", "fec0::1", "fc00::1", "fd00::1", "ff02::1", "100::1", "2001::1",
	"2001:db8::1", "3fff::1", "::ffff:127.0.0.1", "::ffff:a00:1", "::127.0.0.1",
	"::ffff:0:10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:7f00:1::1",
};

static const char *const public[] = {
	"1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0", "126.255.255.255",
	"128.0.0.0", "169.253.255.255", "169.255.0.0", "172.15.255.255", "172.32.0.0",
	"192.167.255.255", "192.169.0.0", "198.17.255.255", "198.20.0.0", "223.255.255.255",
	"2001:200::1", "2600::1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1",
};
/* clang-format on */

/* `names` are separated by spaces. */
static bool
is_allowed(const char *text, const char *names)
{
	struct strlist named = {0};
	struct in6_addr address;

	ck_assert_msg(address_parse(text, &address), "%s is an address", text);
	strlist_split(&named, names, strlen(names), ' ');

	bool allowed = address_is_allowed(&address, &named);

	strlist_free(&named);
	return allowed;
}

TEST_EACH(a_special_address_is_allowed_only_if_it_is_named, COUNT_OF(special))
{
	ck_assert_msg(!is_allowed(special[_i], ""), "%s is not public", special[_i]);
	ck_assert(is_allowed(special[_i], special[_i]));
}

TEST_EACH(a_public_address_is_allowed, COUNT_OF(public))
{
	ck_assert_msg(is_allowed(public[_i], ""), "%s is public", public[_i]);
}

TEST(only_the_address_itself_names_it)
{
	ck_assert(!is_allowed("127.0.0.1", "localhost 127.0.0.2 127.0.0.0/8 127.0.0.10 ::1 *"));
	ck_assert(is_allowed("::1", "localhost 0:0:0:0:0:0:0:1"));
	ck_assert(is_allowed("::ffff:10.0.0.1", "10.0.0.1"));
}

TEST(a_socket_address_is_read_by_its_family)
{
	struct sockaddr_in ipv4 = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	struct sockaddr_in6 ipv6 = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
	char text[INET6_ADDRSTRLEN];
	struct in6_addr address;

	ck_assert(address_of_socket((struct sockaddr *)&ipv4, sizeof(ipv4), &address));
	address_format(&address, text);
	ck_assert_str_eq(text, "127.0.0.1");
	ck_assert(address_of_socket((struct sockaddr *)&ipv6, sizeof(ipv6), &address));
	address_format(&address, text);
	ck_assert_str_eq(text, "::1");
	ipv6.sin6_family = AF_UNIX;
	ck_assert(!address_of_socket((struct sockaddr *)&ipv6, sizeof(ipv6), &address));
}
