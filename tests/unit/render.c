#include "client/render.h"

#include "common/file.h"
#include "protocol/json_write.h"
#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

/* From the top of the source tree, where `make check` runs. */
#define VECTORS "tests/vectors/render.json"

static struct json *
parse(struct buf *text)
{
	struct buf why = {0};
	struct json *value = json_parse(text->data, text->len, &(struct json_rules){0}, &why);

	REQUIRE(value);
	buf_free(text);
	return value;
}

TEST(the_shared_vectors_hold)
{
	struct buf file = {0};

	ck_assert_msg(file_read(VECTORS, MIB, &file), "cannot read " VECTORS);
	struct json *root = parse(&file);

	ck_assert(json_first(json_get(root, "vectors")));
	JSON_FOREACH (vector, json_get(root, "vectors")) {
		const struct json *expected = json_get(vector, "text");
		struct buf text = {0};

		render_response(&text, json_get(vector, "response"));
		if (!holds(&text, json_string(expected), json_length(expected)))
			ck_abort_msg("%s: got \"%s\"", json_string(json_get(vector, "name")),
			             buf_string(&text));
		buf_free(&text);
	}
	json_free(root);
}

static size_t
count_lines(const struct buf *text)
{
	size_t count = 0;

	for (size_t i = 0; i < text->len; i++)
		count += text->data[i] == '\n';
	return count;
}

PROPERTY(no_escape_or_return_survives_and_no_line_is_lost, 5000)
{
	static const char *const pieces[] = {"\033", "\033[", "\033]", "\r", "\n", "\a",
	                                     "\\",   "1;",    "m",     " ",  "é"};
	struct buf output = {0}, frame = {0}, text = {0};

	for (size_t count = dice_below(20); count > 0; count--)
		buf_add_string(&output, DICE_PICK(pieces));
	json_open(&frame, NULL, '{');
	json_put_string(&frame, "stdout", buf_string(&output));
	json_close(&frame, '}');
	struct json *response = parse(&frame);

	render_response(&text, response);
	REQUIRE(!strpbrk(buf_string(&text), "\033\r"));
	REQUIRE(count_lines(&text) == count_lines(&output));
	json_free(response);
	buf_free(&output);
	buf_free(&text);
}
