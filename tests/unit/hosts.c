#include "protocol/hosts.h"

#include <stdio.h>

#include "protocol/proxy.h"
#include "tests/unit/unit.h"

/* `words` are separated by spaces. */
static struct strlist
rules_of(const char *words)
{
	struct strlist given = {0}, rules = {0};
	struct buf why = {0};

	strlist_split(&given, words, strlen(words), ' ');
	for (size_t i = 0; i < given.count; i++)
		ck_assert_msg(host_rules_add(&rules, given.items[i], &why), "%s", buf_string(&why));
	strlist_free(&given);
	return rules;
}

static const char *const spellings[][2] = {
    {"Example.ORG.", "example.org"},
    {"example.org.:0443", "example.org:443"},
    {"*.Example.org:65535", "*.example.org:65535"},
    {"my_host-1", "my_host-1"},
    {"1password.com", "1password.com"},
    {"192.0.2.1:22", "192.0.2.1:22"},
    {"2001:DB8:0::1", "[2001:db8::1]"},
    {"[2001:db8::1]:8", "[2001:db8::1]:8"},
    {"[::ffff:192.0.2.1]:8", "192.0.2.1:8"},
    {"PyPI pypi.org pypi.", "pypi.org files.pythonhosted.org pypi"},
};

TEST_EACH(a_rule_has_one_spelling, COUNT_OF(spellings))
{
	struct strlist rules = rules_of(spellings[_i][0]);
	struct buf text = {0};

	strlist_join(&rules, " ", &text);
	ck_assert_str_eq(buf_string(&text), spellings[_i][1]);
	buf_free(&text);
	strlist_free(&rules);
}

static const char *const mistakes[][2] = {
    {"https://me:hunter2@Example.org:8443/a?b", "as in example.org:8443"},
    {"me:hunter2@example.org", "as in example.org"},
    {"example.org/simple", "no path"},
    {"192.0.2.0/24", "range"},
    {"a.org,b.org", "by itself"},
    {"*", "--network host"},
    {"", "pypi, npm"},
    {"bücher.test", "ASCII"},
    {"a..b", ""},
    {".a", ""},
    {"a.*.b", ""},
    {"*a.b", ""},
    {"*.192.0.2.1", ""},
    {"a:", ""},
    {"a:0", ""},
    {"a:65536", ""},
    {"a:4294967297", ""},
    {"a:+1", ""},
    {"127.1", ""},
    {"0x7f000001", ""},
    {"010.0.0.1", ""},
    {"[a.b]", ""},
    {"[::1", ""},
    {"[::1]8", ""},
    {"fe80::1%lo", ""},
};

TEST_EACH(a_mistake_is_explained, COUNT_OF(mistakes))
{
	struct strlist rules = {0};
	struct buf why = {0};

	ck_assert(!host_rules_add(&rules, mistakes[_i][0], &why) && rules.count == 0);
	REQUIRE_CONTAINS(buf_string(&why), "not a host");
	REQUIRE_CONTAINS(buf_string(&why), mistakes[_i][1]);
	ck_assert(!strstr(buf_string(&why), "hunter2"));
	buf_free(&why);
}

static const struct {
	const char *rules, *endpoint;
	bool matches;
} matches[] = {
    {"a.org", "a.org:80", true},
    {"a.org", "A.org.:443", true},
    {"a.org", "a.org:8080", false},
    {"a.org:8080", "a.org:443", false},
    {"a.org", "b.a.org:443", false},
    {"*.a.org", "c.b.a.org:443", true},
    {"*.a.org", "a.org:443", false},
    {"*.a.org", "ba.org:443", false},
    {"*.a.org", "b.a.org.net:80", false},
    {"b.org ::1", "[0::1]:80", true},
    {"npm", "registry.npmjs.org:443", true},
    {"", "a.org:80", false},
};

TEST_EACH(rules_cover_their_hosts_and_ports, COUNT_OF(matches))
{
	struct strlist rules = rules_of(matches[_i].rules);
	struct endpoint endpoint;

	ck_assert(endpoint_parse(matches[_i].endpoint, strlen(matches[_i].endpoint), &endpoint));
	ck_assert_int_eq(host_rules_match(&rules, &endpoint), matches[_i].matches);
	strlist_free(&rules);
}

TEST(names_and_lists_have_limits)
{
	struct strlist rules = {0};
	struct buf name = {0}, why = {0};
	char text[32];

	buf_add_string(&name, "*.");
	add_repeated(&name, "a.", 126);
	buf_add_char(&name, 'a');
	ck_assert(host_rules_add(&rules, buf_string(&name), &why));
	buf_add_char(&name, 'a');
	ck_assert(!host_rules_add(&rules, buf_string(&name), &why));
	for (int port = 1; port <= MAX_HOST_RULES; port++) {
		snprintf(text, sizeof(text), "a:%d", port);
		ck_assert_int_eq(host_rules_add(&rules, text, &why), port < MAX_HOST_RULES);
	}
	REQUIRE_CONTAINS(buf_string(&why), "at most 256");
	strlist_free(&rules);
	buf_free(&name);
	buf_free(&why);
}

TEST(a_secret_must_fit_in_a_header)
{
	struct buf why = {0};

	ck_assert(secret_check("API_KEY2", BYTES("hunter2 é"), &why));
	ck_assert(!secret_check("A=hunter2", BYTES("hunter2"), &why));
	ck_assert(!secret_check("2A", BYTES("hunter2"), &why));
	ck_assert(!secret_check("A", BYTES("abc"), &why));
	ck_assert(!secret_check("A", BYTES("hunter2\n"), &why));
	ck_assert(!secret_check("A", BYTES("hunter2\0a"), &why));
	ck_assert(!secret_check("A", BYTES("hunter2 "), &why));
	ck_assert(!strstr(buf_string(&why), "hunter2"));
	buf_free(&why);
}

TEST(a_listed_port_is_taken_on_as_few_addresses_as_can_be)
{
	struct strlist rules = rules_of(
	    "a.org:5432 a.org:22 a.org:9 *.b.org:9 a.org:7 localhost:8 127.0.0.1:8 [::1]:80");
	struct proxy_listener listeners[PROXY_MAX_LISTENERS];
	struct buf text = {0};

	for (size_t i = 0, count = proxy_listeners(&rules, listeners); i < count; i++)
		if (listeners[i].kind == PROXY_DIRECT)
			buf_printf(&text, "%s ", ENDPOINT_TEXT(&listeners[i].at));
	ck_assert_str_eq(buf_string(&text), "0.0.0.0:22 0.0.0.0:80 0.0.0.0:443 0.0.0.0:9 "
	                                    "127.128.0.1:5432 127.128.0.1:7 127.0.0.1:8 [::1]:80 ");
	buf_free(&text);
	strlist_free(&rules);
}
