#include "helpers/proxy/mask.h"

#include "common/base64.h"
#include "tests/unit/unit.h"

static const char *const cases[][3] = {
    {"a/b c", "(a/b c)(a%2fb+c)(%61\\/b%20c)(a\\u002Fb c)",
     "(*****)(*******)(**********)(**********)"},
    {"abab", "ababab aba", "****** aba"},
    {"a%25b", "a%25b a%2525b a%b", "***** ******* a%b"},
    {"abc\\", "abc\\\\ abc\\", "***** ****"},
    {"\xff\xfe\xfd\xfc\xfb\xfa", "//79/Pv6 __79_Pv6 %2F/79/Pv6", "******** ******** **********"},
    {"abcd", "abc%6 ABCD", "abc%6 ABCD"},
};

TEST_EACH(a_value_is_masked_wherever_the_stream_is_cut, COUNT_OF(cases))
{
	const char *text = cases[_i][1];
	struct masker masker = {0};
	struct buf out = {0};

	masker_add(&masker, cases[_i][0]);
	for (size_t cut = 0; cut <= strlen(text); cut++) {
		masker_feed(&masker, text, cut, false, &out);
		masker_feed(&masker, text + cut, strlen(text + cut), true, &out);
		ck_assert_str_eq(buf_string(&out), cases[_i][2]);
		buf_free(&out);
	}
	ck_assert_int_eq(masker.has_masked, strchr(cases[_i][2], '*') != NULL);
	masker_free(&masker);
}

TEST(only_what_may_begin_a_value_is_held_back)
{
	struct masker masker = {0};
	struct buf out = {0};

	masker_add(&masker, "hunter2");
	masker_feed(&masker, BYTES("a hunt"), false, &out);
	ck_assert_str_eq(buf_string(&out), "a ");
	masker_feed(&masker, BYTES("\n"), false, &out);
	ck_assert_str_eq(buf_string(&out), "a hunt\n");
	buf_free(&out);
	masker_free(&masker);
}

TEST(a_value_is_masked_at_any_offset_in_base64)
{
	for (int offset = 0; offset < 6; offset++) {
		char *plain = xasprintf("%.*s%s!", offset, "prefix", "twelve bytes");
		struct masker masker = {0};
		struct buf text = {0};

		masker_add(&masker, "twelve bytes");
		base64_encode(&text, plain, strlen(plain));
		masker_apply(&masker, text.data, text.len);
		ck_assert_uint_eq(strspn(strchrnul(buf_string(&text), '*'), "*"),
		                  offset % 3 ? 15 : 16);
		masker_free(&masker);
		buf_free(&text);
		free(plain);
	}
}
