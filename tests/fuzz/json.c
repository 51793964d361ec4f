/* The JSON layer: its two readers agree, and what it writes reads back the same. */
#include "common/utf8.h"
#include "protocol/json_write.h"
#include "tests/fuzz/support/fuzz.h"

static size_t
count_values(const struct json *value, size_t depth)
{
	size_t count = 1;

	REQUIRE(depth <= JSON_MAX_DEPTH);
	JSON_FOREACH (member, value)
		count += count_values(member, depth + 1);
	return count;
}

static void
require_reads_as(const struct buf *text, const struct json *value)
{
	struct json *again = require_json(text);

	REQUIRE(is_utf8(text) && same_json(again, value));
	json_free(again);
}

static void
check_round_trip(const struct json *value)
{
	struct buf compact = {0}, indented = {0};

	json_put_value(&compact, NULL, value);
	REQUIRE(!memchr(compact.data, '\n', compact.len));
	require_reads_as(&compact, value);
	json_indent(&indented, compact.data, compact.len);
	require_reads_as(&indented, value);
	buf_free(&compact);
	buf_free(&indented);
}

/* The check in constant memory cannot see a key that is given twice. */
static void
check_object(const char *data, size_t len, const struct json *value, struct buf *refusal)
{
	struct buf text = {0}, why = {0};

	buf_add(&text, data, len);
	if (!json_check_object(&text, &why)) {
		REQUIRE(why.len > 0 && (json_type(value) != JSON_OBJECT || data[0] != '{'));
	} else if (value) {
		REQUIRE(json_type(value) == JSON_OBJECT && !memchr(text.data, '\n', text.len));
		require_reads_as(&text, value);
	} else {
		REQUIRE(strstr(buf_string(refusal), "duplicate key"));
	}
	buf_free(&text);
	buf_free(&why);
}

/* Keeping an object's members opaque changes neither what is accepted nor what it means. */
static void
check_opaque(const char *data, size_t len)
{
	static const char *const keys[] = {"raw", NULL};
	struct buf text = {0}, written = {0}, why = {0};

	buf_add_string(&text, "{\"raw\":");
	buf_add(&text, data, len);
	buf_add_char(&text, '}');

	struct json *parsed = json_try(text.data, text.len);
	struct json *opaque =
	    json_parse(text.data, text.len, &(struct json_rules){.opaque = keys}, &why);

	REQUIRE(!parsed == !opaque);
	if (opaque) {
		json_put_value(&written, NULL, opaque);
		REQUIRE(!memchr(written.data, '\n', written.len));
		require_reads_as(&written, parsed);
	}
	json_free(parsed);
	json_free(opaque);
	buf_free(&text);
	buf_free(&written);
	buf_free(&why);
}

static void
check_as_text(const char *data, size_t len)
{
	struct buf written = {0}, scratch = {0};

	json_put_text(&written, NULL, data, len);

	struct json *text = require_json(&written);
	const char *repaired = utf8_repair(data, &len, &scratch);

	REQUIRE(json_is_text(text) && json_length(text) == len);
	REQUIRE(len == 0 || memcmp(json_string(text), repaired, len) == 0);
	json_free(text);
	buf_free(&written);
	buf_free(&scratch);
}

void
fuzz(const char *data, size_t len)
{
	struct json_rules strict = {0}, other = {1 + choose_below(64), .allow_nan = true};
	struct buf why = {0}, other_why = {0};
	struct json *value = json_parse(data, len, &strict, &why);
	struct json *other_value = json_parse(data, len, &other, &other_why);

	REQUIRE(!value == (why.len > 0) && !other_value == (other_why.len > 0));
	if (value) {
		REQUIRE(utf8_valid_prefix(data, len) == len);
		REQUIRE(!other_value || same_json(value, other_value));
		check_round_trip(value);
	} else if (other_value) {
		check_round_trip(other_value);
	}
	if (other_value)
		REQUIRE(count_values(other_value, 0) <= other.max_values);
	check_object(data, len, value, &why);
	check_opaque(data, len);
	check_as_text(data, len);
	json_free(value);
	json_free(other_value);
	buf_free(&why);
	buf_free(&other_why);
}
