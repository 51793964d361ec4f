#include "protocol/errors.h"

#include "common/utf8.h"
#include "protocol/caps.h"
#include "protocol/json.h"
#include "protocol/json_write.h"
#include "tests/unit/unit.h"

static struct buf message;

/* Puts `message` through a frame. */
static void
send_and_receive(void)
{
	struct buf frame = {0};

	json_open(&frame, NULL, '{');
	error_put(&frame, ERROR_LIMIT, message.data, message.len);
	json_close(&frame, '}');

	struct json *error = json_parse(frame.data, frame.len, &(struct json_rules){0}, &message);
	const struct json *text = json_get(error, "message");

	ck_assert(json_equals(json_get(error, "code"), "limit"));
	buf_clear(&message);
	buf_add(&message, json_string(text), json_length(text));
	json_free(error);
	buf_free(&frame);
}

TEST(every_code_has_a_name_of_its_own)
{
	for (enum error_code code = ERROR_NONE + 1; code < ERROR_CODES; code++) {
		ck_assert_ptr_nonnull(error_name(code));
		for (enum error_code other = ERROR_NONE + 1; other < code; other++)
			REQUIRE(strcmp(error_name(code), error_name(other)) != 0);
	}
}

TEST(a_message_at_the_limit_is_whole)
{
	add_repeated(&message, "é", MAX_MESSAGE_CHARS);
	send_and_receive();
	ck_assert_uint_eq(message.len, 2 * MAX_MESSAGE_CHARS);
}

TEST(a_longer_message_keeps_both_ends)
{
	buf_add_char(&message, '<');
	add_repeated(&message, "é", MAX_MESSAGE_CHARS - 1);
	buf_add_char(&message, '>');
	send_and_receive();
	ck_assert_uint_le(utf8_count(message.data, message.len), MAX_MESSAGE_CHARS);
	ck_assert(message.data[0] == '<' && message.data[message.len - 1] == '>');
	REQUIRE_CONTAINS(buf_string(&message), "é ... é");
}

TEST(bytes_that_are_not_text_leave_a_mark_even_at_the_end)
{
	buf_add_string(&message, "\xff: caf\xe9");
	send_and_receive();
	ck_assert_str_eq(buf_string(&message), UTF8_REPLACEMENT ": caf" UTF8_REPLACEMENT);
}
