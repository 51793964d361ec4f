#include "helpers/download/upstream.h"
#include "tests/unit/unit.h"

static const struct {
	const char *variables, *host, *url;
} choices[] = {
    {"http_proxy=a;HTTPS_PROXY=b:1;all_proxy=c", "x.test", "http://b:1"},
    {"https_proxy=;ALL_PROXY=socks5h://[::1]", "x.test", "socks5h://[::1]:1080"},
    {"https_proxy=HTTP://me:p@b/", "x.test", "http://b:80"},
    {"http_proxy=a", "x.test", NULL},
    {"all_proxy=a", "127.9.9.9", NULL},
    {"all_proxy=a", "localhost", NULL},
    {"all_proxy=a;NO_PROXY=*", "x.test", NULL},
    {"all_proxy=a;no_proxy=b, X.test", "y.x.test", NULL},
    {"all_proxy=a;no_proxy=*.x.test:443", "x.test", NULL},
    {"all_proxy=a;no_proxy=x.test:80,.yx.test,est", "x.test", "http://a:80"},
    {"all_proxy=a;no_proxy=10.0.0.0/9", "10.127.0.1", NULL},
    {"all_proxy=a;no_proxy=10.0.0.0/9,10.128.0.0/33,10.128.0.0/", "10.128.0.0", "http://a:80"},
    {"all_proxy=a;no_proxy=fd00::/8", "fd12::1", NULL},
};

TEST_EACH(the_variables_choose_a_proxy, COUNT_OF(choices))
{
	struct strlist variables = {0};
	struct upstream upstream;

	strlist_split(&variables, choices[_i].variables, strlen(choices[_i].variables), ';');
	ck_assert(
	    upstream_choose(&upstream, &variables, choices[_i].host, 443, false, &(struct buf){0}));
	ck_assert_pstr_eq(upstream.url, choices[_i].url);
	upstream_free(&upstream);
	strlist_free(&variables);
}

/* An address needs no lookup, and nothing is connected to. */
TEST(a_proxy_is_not_sent_to_a_private_address)
{
	char refused[INET6_ADDRSTRLEN];
	struct strlist named = {0};

	strlist_add(&named, "10.0.0.1");
	ck_assert(upstream_may_reach("11.0.0.1", &named, refused));
	ck_assert(upstream_may_reach("10.0.0.1", &named, refused));
	ck_assert(!upstream_may_reach("169.254.169.254", &named, refused));
	ck_assert_str_eq(refused, "169.254.169.254");
	strlist_free(&named);
}
