#include <errno.h>

#include "common/encoding.h"
#include "tests/unit/unit.h"

TEST(a_text_longer_than_a_block_is_converted_whole)
{
	struct buf bytes = {0}, expected = {0}, text = {0};

	for (int i = 0; i < 20000; i++) {
		buf_add_string(&bytes, "\x80 ");
		buf_add_string(&expected, "€ ");
	}
	ck_assert(encoding_to_utf8("CP1252", bytes.data, bytes.len, &text));
	ck_assert(strcmp(buf_string(&text), buf_string(&expected)) == 0);
	buf_free(&bytes);
	buf_free(&expected);
	buf_free(&text);
}

TEST(the_last_letter_is_not_held_back)
{
	struct buf text = {0};

	ck_assert(encoding_to_utf8("CP1258", BYTES("x = a"), &text));
	ck_assert_str_eq(buf_string(&text), "x = a");
	buf_free(&text);
}

static void
expect_failure(const char *encoding, const char *data, size_t len, int error, const char *before)
{
	struct buf text = {0};
	int found = encoding_to_utf8(encoding, data, len, &text) ? 0 : errno;

	ck_assert_int_eq(found, error);
	ck_assert_str_eq(buf_string(&text), before);
	buf_free(&text);
}

TEST(a_failure_tells_a_bad_text_from_an_unknown_encoding)
{
	expect_failure("no-such-encoding", BYTES("a"), EINVAL, "");
	expect_failure("UTF-16LE", BYTES("a\0b"), EILSEQ, "a");
	expect_failure("UTF-8", BYTES("a\xff"), EILSEQ, "a");
	expect_failure("UTF-8", BYTES("a\xf4\x90\x80\x80"), EILSEQ, "a");
}
