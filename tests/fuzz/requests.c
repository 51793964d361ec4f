/* A client's frame: the id scanner agrees with the parser, and checked fields can be trusted. */
#include "protocol/requests.h"

#include <limits.h>

#include "protocol/envelope.h"
#include "protocol/json_write.h"
#include "tests/fuzz/support/fuzz.h"

static void
check_id(struct envelope *envelope, const struct json *frame)
{
	const struct json *id = json_get(frame, "id");
	struct buf text = {0};

	/* It is copied into the response as it stands. */
	buf_add_string(&text, envelope_id(envelope));
	REQUIRE(!memchr(text.data, '\n', text.len));

	struct json *found = require_json(&text);

	if (json_type(found) != JSON_NULL)
		REQUIRE((json_is_integer(found) || json_string(found)) &&
		        (!frame || same_json(found, id)));
	else if (json_string(id))
		REQUIRE(json_length(id) > MAX_ID_BYTES);
	else
		REQUIRE(!json_is_integer(id) || envelope->values[ENVELOPE_ID].len > MAX_ID_BYTES);
	json_free(found);
	buf_free(&text);
}

static bool
is_c_string_up_to(const struct json *value, size_t most)
{
	return json_is_text(value) && strlen(json_string(value)) == json_length(value) &&
	       json_length(value) > 0 && json_length(value) <= most;
}

static bool
is_among(const char *key, const char *keys)
{
	for (size_t len; (len = strcspn(keys, " ")) > 0; keys += len + (keys[len] == ' '))
		if (strlen(key) == len && memcmp(key, keys, len) == 0)
			return true;
	return false;
}

static void
check_field(const char *key, const struct json *value)
{
	if (is_among(key, "session name kernel"))
		REQUIRE(is_c_string_up_to(value, MAX_NAME_LENGTH) &&
		        !strchr(json_string(value), '/') && json_string(value)[0] != '.');
	else if (is_among(key, "cwd workspace interpreter"))
		REQUIRE(is_c_string_up_to(value, PATH_MAX - 1));
	else if (is_among(key, "run snapshot checkpoint"))
		REQUIRE(is_c_string_up_to(value, MAX_ID_BYTES));
	else if (is_among(key, "timeout idle_timeout wait"))
		REQUIRE(json_number(value, -1) >= 0 && json_number(value, -1) <= MAX_SECONDS);
	else if (is_among(key, "cursor from max_output memory_mb epoch call"))
		REQUIRE(json_is_integer(value) && json_integer(value, -1) >= 0);
	else if (is_among(key, "code text"))
		REQUIRE(json_is_text(value));
	else if (is_among(key, "env"))
		JSON_FOREACH (variable, value)
			REQUIRE(json_is_text(variable) && !strchr(json_key(variable), '='));
}

static void
check_refusal(enum error_code code, const struct buf *why)
{
	struct buf out = {0};

	REQUIRE(why->len > 0 && why->len < MAX_MESSAGE_CHARS);
	json_open(&out, NULL, '{');
	error_put(&out, code, why->data, why->len);
	json_close(&out, '}');
	json_free(require_json(&out));
	buf_free(&out);
}

void
fuzz(const char *data, size_t len)
{
	struct envelope envelope = {0};
	struct buf why = {0};
	const struct request_schema *type;
	struct json *frame = json_parse(data, len, &(struct json_rules){0}, &why);
	enum error_code code = frame ? request_identify(frame, &type, &why) : ERROR_BAD_REQUEST;

	envelope_scan(&envelope, data, len);
	check_id(&envelope, frame);
	if (code == ERROR_NONE && request_check(frame, type, &why)) {
		struct json *name = envelope_parse(&envelope, ENVELOPE_TYPE);

		REQUIRE(why.len == 0 && json_equals(name, type->name));
		JSON_FOREACH (value, frame)
			if (json_is_given(value))
				check_field(json_key(value), value);
		json_free(name);
	} else {
		check_refusal(code ?: ERROR_BAD_REQUEST, &why);
	}
	json_free(frame);
	envelope_free(&envelope);
	buf_free(&why);
}
