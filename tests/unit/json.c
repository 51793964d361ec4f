#include "protocol/json.h"

#include <math.h>

#include "common/utf8.h"
#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

static const struct json_rules strict;
static struct buf why;

static struct json *
parse(const char *text, const struct json_rules *rules)
{
	buf_clear(&why);
	return json_parse(text, strlen(text), rules, &why);
}

static bool
parses(const char *text, const struct json_rules *rules)
{
	struct json *value = parse(text, rules);
	bool parsed = value;

	json_free(value);
	return parsed;
}

static const char *const refusals[][2] = {
    {"", "expected a JSON value where the text ends"},
    {"{} x", "trailing text after the JSON value at byte 4"},
    {"[1,\n 2,]", "expected a JSON value at line 2, byte 4"},
    {"\xef\xbb\xbf{}", "expected a JSON value"},
    {"{'a':1}", "double quotes"},
    {"{\"a\":1,}", "double quotes"},
    {"{\"a\" 1}", "expected \":\""},
    {"[1 2]", "expected \",\" or \"]\""},
    {"[1}", "expected \",\" or \"]\""},
    {"True", "expected a JSON value"},
    {"01", "trailing text"},
    {"+1", "expected a JSON value"},
    {".5", "expected a JSON value"},
    {"1.", "bad number"},
    {"1e", "bad number"},
    {"-", "bad number"},
    {"NaN", "NaN"},
    {"[-Infinity]", "Infinity"},
    {"\"abc", "unfinished string"},
    {"\"a\tb\"", "control character"},
    {"\"\\x41\"", "bad escape"},
    {"\"\\u12g4\"", "bad escape"},
    {"\"\\ud800\\u12\"", "bad escape"},
    {"\"\\", "bad escape"},
    {"\"caf\xe9\"", "invalid UTF-8"},
    /* What the layer itself hands to cJSON cannot be forged. */
    {"\"\xc0\x80\"", "invalid UTF-8"},
    {"\"\xff"
     "1\"",
     "invalid UTF-8"},
    {"\"\xed\xa0\x80\"", "invalid UTF-8"},
    {"{\"a\":1,\"b\":2,\"a\":1}", "duplicate key \"a\""},
    {"{\"\\n\\u0000\":1,\"\\u000a\\u0000\":2}", "duplicate key"},
    {"{\"\\ud83d\\ude00\":1,\"😀\":2}", "duplicate key \"😀\""},
    {"{\"a\":{\"b\":1},\"b\":{},\"c\":0,\"d\":0,\"e\":0,\"f\":0,\"g\":0,\"h\":0,\"i\":0,\"c\":0}",
     "duplicate key \"c\""},
    {"[{\"x\":{\"a\":1,\"\\u0061\":2}}]", "duplicate key \"a\""},
};

TEST_EACH(bad_text_is_refused_with_its_cause, COUNT_OF(refusals))
{
	ck_assert_ptr_null(parse(refusals[_i][0], &strict));
	REQUIRE_CONTAINS(buf_string(&why), refusals[_i][1]);
}

TEST(a_raw_nul_does_not_end_the_text)
{
	ck_assert_ptr_null(json_parse(BYTES("{}\0"), &strict, &why));
	ck_assert_ptr_null(json_parse(BYTES("\"a\0b\""), &strict, &why));
	ck_assert_ptr_null(json_parse(BYTES("\"\\\0\""), &strict, &why));
}

TEST(strings_keep_their_nuls)
{
	struct json *value = parse("\"\\u0000a\\u0000\\u0000\\\\u0000\"", &strict);

	ck_assert_uint_eq(json_length(value), 10);
	ck_assert_mem_eq(json_string(value), "\0a\0\0\\u0000", 11);
	ck_assert(json_is_text(value) && !json_equals(value, ""));
	json_free(value);
}

TEST(keys_differ_by_case_and_after_a_nul)
{
	struct json *object = parse("{\"a\\u0000\":1,\"A\":2,\"a\":3}", &strict);

	ck_assert_int_eq(json_integer(json_get(object, "a"), 0), 3);
	ck_assert_int_eq(json_integer(json_get(object, "A"), 0), 2);
	json_free(object);
}

TEST(surrogates_are_text_only_in_pairs)
{
	struct json *list = parse(
	    "[\"\\uD83D\\ude00\",\"\\ud83d\",\"\\ude00\\ud83d\",\"\\ud83d\\u0041\"]", &strict);

	ck_assert(json_equals(json_first(list), "😀"));
	JSON_FOREACH (value, list)
		ck_assert(json_string(value) && json_is_text(value) == (value == json_first(list)));
	json_free(list);
}

static const struct {
	const char *text;
	int64_t integer;
	double number;
} numbers[] = {
    {"9007199254740991", 9007199254740991, 9007199254740991.0},
    {"9007199254740993", 9007199254740993, 9007199254740992.0},
    {"-9223372036854775808", INT64_MIN, -0x1p63},
    {"100000000000000000000", INT64_MAX, 1e20},
    {"1.0", -1, 1},
    {"25E-2", -1, 0.25},
    {"1e999", -1, INFINITY},
    {"-Infinity", -1, -INFINITY},
    {"\"5\"", -1, -1},
};

TEST_EACH(numbers_are_exact_or_saturate, COUNT_OF(numbers))
{
	struct json *value = parse(numbers[_i].text, &(struct json_rules){.allow_nan = true});

	ck_assert_ptr_nonnull(value);
	ck_assert_int_eq(json_integer(value, -1), numbers[_i].integer);
	ck_assert(json_number(value, -1) == numbers[_i].number);
	json_free(value);
}

static bool
nests(const char *opener, const char *closer, size_t depth)
{
	struct buf text = {0};

	add_repeated(&text, opener, depth);
	buf_add_char(&text, '0');
	add_repeated(&text, closer, depth);

	bool parsed = parses(buf_string(&text), &strict);
	buf_free(&text);
	return parsed;
}

TEST(nesting_stops_at_200)
{
	ck_assert(nests("[", "]", 200) && !nests("[", "]", 201));
	ck_assert(nests("{\"a\":", "}", 200) && !nests("{\"a\":", "}", 201));
	ck_assert(!nests("[", "", 1000000));
	REQUIRE_CONTAINS(buf_string(&why), "deeper than 200");
}

TEST(values_can_be_limited)
{
	ck_assert(parses("[1,[2]]", &(struct json_rules){.max_values = 4}));
	ck_assert(!parses("[1,[2]]", &(struct json_rules){.max_values = 3}));
	REQUIRE_CONTAINS(buf_string(&why), "more than 3 values");
}

TEST(lookups_chain_through_absent_and_mistyped_values)
{
	struct json *root = parse("{\"n\":5,\"nothing\":null}", &strict);
	const struct json *number = json_get(root, "n"), *absent = json_get(number, "n");

	ck_assert_int_eq(json_type(json_get(absent, "deeper")), JSON_ABSENT);
	ck_assert(!json_string(number) && json_length(number) == 0 && !json_first(number));
	ck_assert(!json_first(absent) && !json_next(absent) && !json_key(absent));
	ck_assert(json_bool(number, true) && !json_bool(number, false));
	ck_assert(json_is_given(number) && !json_is_given(json_get(root, "nothing")));
	json_free(root);
}

TEST(a_checked_object_fits_on_one_line)
{
	struct buf text = {0};

	buf_add_string(&text, "{\r\n\"a\":\"\\n\"\n}");
	ck_assert(json_check_object(&text, &why));
	ck_assert_str_eq(buf_string(&text), "{  \"a\":\"\\n\" }");
	buf_add_string(&text, "\n{}");
	ck_assert(!json_check_object(&text, &why));
	buf_clear(&text);
	buf_add_string(&text, "[]");
	ck_assert(!json_check_object(&text, &why));
	buf_free(&text);
}

static bool
rewrite(const struct buf *text, struct buf *out)
{
	buf_clear(&why);

	struct json *value = json_parse(text->data, text->len, &strict, &why);
	bool parsed = value;

	REQUIRE(parsed == (why.len == 0));
	json_put_value(out, NULL, value);
	json_free(value);
	return parsed;
}

PROPERTY(a_value_is_written_back_byte_for_byte, 3000)
{
	struct buf text = {0}, out = {0};

	dice_json(&text, 4);
	REQUIRE(rewrite(&text, &out) && holds(&out, text.data, text.len));
	buf_free(&text);
	buf_free(&out);
}

PROPERTY(damaged_text_is_refused_or_read_without_loss, 10000)
{
	struct buf text = {0}, once = {0}, twice = {0};

	dice_json(&text, 2);
	dice_mutate(&text);
	if (rewrite(&text, &once)) {
		REQUIRE(utf8_valid_prefix(text.data, text.len) == text.len);
		REQUIRE(rewrite(&once, &twice) && holds(&twice, once.data, once.len));
	}
	buf_free(&text);
	buf_free(&once);
	buf_free(&twice);
}

TEST(a_lax_opaque_value_is_checked_and_written_back_but_not_counted)
{
	static const char *const keys[] = {"raw", NULL};
	static const char text[] =
	    "{\"raw\":[1,{\"a\":\"\\\"\\u0000\",\"a\":2}],\"b\":{\"raw\":[]}}";
	const struct json_rules rules = {.max_values = 3, .opaque = keys, .lax_opaque = true};
	struct json *value = parse(text, &rules);
	struct buf out = {0};

	ck_assert_int_eq(json_type(json_get(value, "raw")), JSON_OPAQUE);
	ck_assert_int_eq(json_type(json_get(json_get(value, "b"), "raw")), JSON_ARRAY);
	json_put_value(&out, NULL, value);
	ck_assert_str_eq(buf_string(&out), text);
	ck_assert(!parses("{\"raw\":[1,]}", &rules));
	json_free(value);
	buf_free(&out);
}

static const char *const raw_keys[] = {"raw", "more", NULL};

TEST_EACH(an_opaque_value_is_refused_for_the_same_causes, COUNT_OF(refusals))
{
	struct buf text = {0};

	buf_printf(&text, "{\"raw\":[0,%s]}", refusals[_i][0]);
	ck_assert(!parses(buf_string(&text), &strict));
	char *cause = xstrdup(buf_string(&why));

	ck_assert(!parses(buf_string(&text), &(struct json_rules){.opaque = raw_keys}));
	ck_assert_str_eq(buf_string(&why), cause);
	free(cause);
	buf_free(&text);
}

TEST(an_opaque_value_becomes_one_line_and_can_be_parsed_later)
{
	struct json *value = parse("{\"raw\":{\r\n\"a\":\n[\"\\n\"]},\"more\":[NaN],\"b\":{}}",
	                           &(struct json_rules){.allow_nan = true, .opaque = raw_keys});
	struct json *raw = json_parse_opaque(json_get(value, "raw"));
	struct buf out = {0};

	json_put_value(&out, NULL, json_get(value, "raw"));
	ck_assert_str_eq(buf_string(&out), "{\"a\":[\"\\n\"]}");
	ck_assert_int_eq(json_written_type(json_get(value, "raw")), JSON_OBJECT);
	ck_assert_int_eq(json_written_type(json_get(value, "more")), JSON_ARRAY);
	ck_assert(json_equals(json_first(json_get(raw, "a")), "\n"));
	ck_assert_ptr_null(json_parse_opaque(json_get(value, "b")));
	json_free(raw);
	json_free(value);
	buf_free(&out);
}

TEST(opaque_values_share_a_limit_of_their_own)
{
	const struct json_rules rules = {1, .opaque = raw_keys, .max_opaque_values = 4};

	ck_assert(parses("{\"raw\":[1],\"more\":[2]}", &rules));
	ck_assert(!parses("{\"raw\":[1],\"more\":[2,3]}", &rules));
	REQUIRE_CONTAINS(buf_string(&why), "more than 4 values");
}

TEST_EACH(an_opaque_value_counts_towards_the_depth, 2)
{
	struct buf text = {0};

	buf_add_string(&text, "{\"raw\":");
	add_repeated(&text, "[", JSON_MAX_DEPTH - 1 + _i);
	add_repeated(&text, "]", JSON_MAX_DEPTH - 1 + _i);
	buf_add_char(&text, '}');
	ck_assert_int_eq(parses(buf_string(&text), &(struct json_rules){.opaque = raw_keys}), !_i);
	buf_free(&text);
}

PROPERTY(an_opaque_value_is_written_back_as_if_it_had_been_parsed, 2000)
{
	struct buf text = {0}, expected = {0}, written = {0};

	buf_add_string(&text, "{\"more\": [ \"\\/\\u0041\\u000A\\u0000\\u001F\\uD800\\u00e9"
	                      "\\ud83d\\ude00\\\" \" ],\"raw\":");
	dice_json(&text, 4);
	buf_add_char(&text, '}');

	struct json *parsed = parse(buf_string(&text), &strict);
	struct json *opaque = parse(buf_string(&text), &(struct json_rules){.opaque = raw_keys});

	REQUIRE(parsed && opaque);
	json_put_value(&expected, NULL, parsed);
	json_put_value(&written, NULL, opaque);
	REQUIRE(holds(&written, expected.data, expected.len));
	json_free(parsed);
	json_free(opaque);
	buf_free(&text);
	buf_free(&expected);
	buf_free(&written);
}
