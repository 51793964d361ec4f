#include "client/jupyter/message.h"

#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

#define PARTS 7

static const struct bytes key = {BYTES("Jefe")};

static void
make_message(struct bytes parts[PARTS], char signature[SIGNATURE_CHARS + 1])
{
	const struct bytes good[PARTS] = {{BYTES("peer\0")},
	                                  {BYTES(MESSAGE_DELIMITER)},
	                                  {signature, SIGNATURE_CHARS},
	                                  {BYTES("{\"msg_type\":\"execute_request\"}")},
	                                  {BYTES("{}")},
	                                  {BYTES("{}")},
	                                  {BYTES("{\"code\":\"1\"}")}};

	memcpy(parts, good, sizeof(good));
	message_sign(key, parts + 3, signature);
}

static enum message_status
judge(const struct bytes *parts, size_t count, struct bytes with)
{
	struct message message;
	struct buf why = {0};
	enum message_status message_status = message_parse(parts, count, with, &message, &why);

	REQUIRE((message_status == MESSAGE_GOOD) == (why.len == 0));
	REQUIRE((message_status == MESSAGE_GOOD) == (message.content != NULL));
	REQUIRE(message_status == MESSAGE_REFUSED || message.type);
	message_free(&message);
	buf_free(&why);
	return message_status;
}

/* The second test case of RFC 4231. */
TEST(a_signature_is_the_hmac_of_the_sections_together)
{
	const struct bytes text[] = {
	    {BYTES("what do ")}, {BYTES("")}, {BYTES("ya want ")}, {BYTES("for nothing?")}};
	char signature[SIGNATURE_CHARS + 1];

	message_sign(key, text, signature);
	ck_assert_str_eq(signature,
	                 "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
}

TEST_EACH(a_message_that_is_cut_short_is_refused, PARTS + 1)
{
	char signature[SIGNATURE_CHARS + 1];
	struct bytes parts[PARTS];

	make_message(parts, signature);
	ck_assert_int_eq(judge(parts, _i, key), _i == PARTS ? MESSAGE_GOOD : MESSAGE_REFUSED);
}

PROPERTY(any_change_after_the_prefix_is_refused_and_is_harmless_without_a_key, 2000)
{
	char signature[SIGNATURE_CHARS + 1];
	struct bytes parts[PARTS];
	struct buf changed = {0};

	make_message(parts, signature);
	struct bytes *part = &parts[1 + dice_below(PARTS - 1)];
	buf_add(&changed, part->data, part->len);
	if (dice_below(2))
		buf_truncate(&changed, dice_below(changed.len));
	else
		changed.data[dice_below(changed.len)] ^= (char)(1 + dice_below(255));
	*part = (struct bytes){changed.data, changed.len};
	REQUIRE(judge(parts, PARTS, key) == MESSAGE_REFUSED);
	judge(parts, PARTS, (struct bytes){0});
	buf_free(&changed);
}
