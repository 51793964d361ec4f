#include "protocol/json_write.h"

#include <math.h>

#include "common/utf8.h"
#include "protocol/json.h"
#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

static struct buf out;

TEST(commas_stand_between_members_and_not_between_frames)
{
	json_open(&out, NULL, '{');
	json_put_string(&out, "a\"", "ends in {");
	json_open(&out, "b", '[');
	json_put_bool(&out, NULL, true);
	json_put_string(&out, NULL, NULL);
	json_put_raw(&out, NULL, BYTES("{}"));
	json_close(&out, ']');
	json_close(&out, '}');
	buf_add_char(&out, '\n');
	json_put_integer(&out, NULL, 0);
	ck_assert_str_eq(buf_string(&out), "{\"a\\\"\":\"ends in {\",\"b\":[true,null,{}]}\n0");
}

TEST(only_what_json_requires_is_escaped)
{
	json_put_text(&out, NULL, BYTES("\0\b\t\n\f\r\x1f\"\\/\x7fé😀\xff"));
	ck_assert_str_eq(buf_string(&out),
	                 "\"\\u0000\\b\\t\\n\\f\\r\\u001f\\\"\\\\/\x7fé😀" UTF8_REPLACEMENT "\"");
}

TEST(integers_keep_every_digit)
{
	json_put_integer(&out, NULL, INT64_MIN);
	json_put_integer(&out, NULL, INT64_MAX);
	ck_assert_str_eq(buf_string(&out), "-9223372036854775808,9223372036854775807");
}

TEST(seconds_are_always_a_json_number)
{
	static const double values[] = {1.5, 1e-8, -1, NAN, INFINITY};

	for (size_t i = 0; i < COUNT_OF(values); i++)
		json_put_seconds(&out, NULL, values[i]);
	ck_assert_str_eq(buf_string(&out),
	                 "1.500000,0.000001,0.000000,0.000000,1000000000000.000000");
}

PROPERTY(any_bytes_read_back_as_their_repair, 2000)
{
	struct buf text = {0}, scratch = {0};

	dice_damaged_text(&text);
	buf_clear(&out);
	json_put_text(&out, NULL, text.data, text.len);

	struct json *value = json_parse(out.data, out.len, &(struct json_rules){0}, &scratch);
	size_t len = text.len;
	const char *repaired = utf8_repair(text.data, &len, &scratch);

	REQUIRE(json_length(value) == len && memcmp(json_string(value), repaired, len) == 0);
	json_free(value);
	buf_free(&text);
	buf_free(&scratch);
}

TEST(indenting_is_as_jupyter_saves)
{
	json_indent(&out, BYTES("{\"a\":[1,{}],\"b\":[],\"c\":\"[,\\\":\\\\\"}"));
	ck_assert_str_eq(
	    buf_string(&out),
	    "{\n \"a\": [\n  1,\n  {}\n ],\n \"b\": [],\n \"c\": \"[,\\\":\\\\\"\n}\n");
}
