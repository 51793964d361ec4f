/* YAML gives a value or a cause, and any value becomes code that stays on one line. */
#include "client/run/yaml.h"
#include "client/run/literals.h"
#include "client/run/scalars.h"
#include "common/alloc.h"
#include "tests/fuzz/support/fuzz.h"

static void
check_literal(const struct json *value)
{
	struct buf code = {0};

	REQUIRE(literal_add(&code, &LANGUAGE_PYTHON->literals, value));
	REQUIRE(is_utf8(&code) && strcspn(buf_string(&code), "\r\n") == code.len);
	buf_free(&code);
}

/* A number's spelling is final: it reads back as itself. */
static void
check_word(const char *word)
{
	struct buf json = {0}, again = {0};

	scalar_put_argument(&json, word);

	struct json *value = require_json(&json);

	if (json_type(value) == JSON_NUMBER) {
		scalar_put_argument(&again, buf_string(&json));
		REQUIRE(same_bytes(&json, &again));
	}
	check_literal(value);
	json_free(value);
	buf_free(&json);
	buf_free(&again);
}

void
fuzz(const char *data, size_t len)
{
	struct buf why = {0};
	struct json *value = yaml_to_json(data, len, 1, &why);
	char *word = xstrndup(data, len);

	REQUIRE(!value == (why.len > 0));
	if (value)
		check_literal(value);
	check_word(word);
	json_free(value);
	buf_free(&why);
	free(word);
}
