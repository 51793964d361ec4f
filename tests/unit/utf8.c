#include "common/utf8.h"

#include <locale.h>
#include <uchar.h>

#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

#define BAD UTF8_REPLACEMENT

static void
repair(const char *data, size_t len, bool in_chunks, struct buf *out)
{
	struct utf8_decoder decoder = {0};
	struct buf scratch = {0};

	for (size_t at = 0, chunk; at < len; at += chunk) {
		size_t size = chunk = in_chunks ? dice_chunk(len - at) : len;
		const char *text = utf8_decode(&decoder, data + at, &size, &scratch);

		REQUIRE(utf8_valid_prefix(text, size) == size);
		buf_add(out, text, size);
	}
	buf_add_string(out, utf8_decode_end(&decoder));
	buf_free(&scratch);
}

/* The C library as a second opinion. It allows more than U+10FFFF. */
static size_t
libc_valid_prefix(const char *text, size_t len)
{
	size_t at = 0, size;
	char32_t point;

	REQUIRE(MB_CUR_MAX > 1 || setlocale(LC_CTYPE, "C.UTF-8"));
	while (at < len && (size = mbrtoc32(&point, text + at, len - at, &(mbstate_t){0})) <= 4 &&
	       point <= 0x10ffff)
		at += MAX(size, 1);
	return at;
}

TEST(every_code_point_is_encoded_as_libc_does)
{
	struct buf ours = {0};
	char theirs[8];

	ck_assert(setlocale(LC_CTYPE, "C.UTF-8"));
	for (uint32_t point = 0; point <= 0x10ffff; point++) {
		bool surrogate = point >= 0xd800 && point <= 0xdfff;

		buf_clear(&ours);
		utf8_add(&ours, point);
		REQUIRE(utf8_valid_prefix(ours.data, ours.len) == (surrogate ? 0 : ours.len));
		REQUIRE(surrogate ||
		        holds(&ours, theirs, c32rtomb(theirs, point, &(mbstate_t){0})));
	}
	buf_free(&ours);
}

TEST(every_first_two_bytes_are_judged_as_libc_does)
{
	for (unsigned pair = 0; pair <= 0xffff; pair++) {
		char text[] = {(char)(pair >> 8), (char)pair, '\x80', '\xbf'};

		for (size_t len = 1; len <= sizeof(text); len++)
			REQUIRE(utf8_valid_prefix(text, len) == libc_valid_prefix(text, len));
	}
}

PROPERTY(damage_is_found_where_libc_finds_it, 2000)
{
	struct buf text = {0};

	dice_damaged_text(&text);
	REQUIRE(utf8_valid_prefix(text.data, text.len) == libc_valid_prefix(text.data, text.len));
	buf_free(&text);
}

static const char *const repairs[][2] = {
    {"caf\xe9", "caf" BAD},
    {"\xc0\xaf", BAD BAD},
    {"\xe0\x80\xbf", BAD BAD BAD},
    {"\xed\xa0\x80", BAD BAD BAD},
    {"\xf4\x90\x80\x80", BAD BAD BAD BAD},
    {"\xf1\x80\x80\xe1\x80\xc2z\x80", BAD BAD BAD "z" BAD},
    {"é\xf0\x9f\x98", "é" BAD},
};

TEST_EACH(each_maximal_subpart_becomes_one_replacement, COUNT_OF(repairs))
{
	struct buf out = {0};

	repair(repairs[_i][0], strlen(repairs[_i][0]), false, &out);
	ck_assert_str_eq(buf_string(&out), repairs[_i][1]);
	buf_free(&out);
}

PROPERTY(repair_is_the_same_under_any_chunking, 3000)
{
	struct buf text = {0}, whole = {0}, chunked = {0};

	dice_damaged_text(&text);
	repair(text.data, text.len, false, &whole);
	repair(text.data, text.len, true, &chunked);
	REQUIRE(holds(&chunked, whole.data, whole.len));
	buf_free(&text);
	buf_free(&whole);
	buf_free(&chunked);
}

PROPERTY(valid_text_survives_any_chunking, 1000)
{
	struct buf text = {0}, out = {0};

	dice_text(&text, dice_below(300));
	repair(text.data, text.len, true, &out);
	REQUIRE(holds(&out, text.data, text.len));
	buf_free(&text);
	buf_free(&out);
}

PROPERTY(characters_are_counted_and_found, 1000)
{
	size_t before = dice_below(200), after = dice_below(200);
	struct buf text = {0};

	dice_text(&text, before);
	size_t offset = text.len;
	dice_text(&text, after);
	REQUIRE(utf8_count(text.data, text.len) == before + after);
	REQUIRE(utf8_offset(text.data, text.len, before) == offset);
	REQUIRE(utf8_offset(text.data, text.len, before + after + 1) == text.len);
	buf_free(&text);
}

TEST(escaping_leaves_one_harmless_line)
{
	struct buf out = {0};

	utf8_add_escaped(&out, BYTES("é\n\0\x1b[2J\x7f\xc2\x9b\xe2\x80\xa8\xff"));
	ck_assert_str_eq(buf_string(&out), "é\\n\\x00\\x1b[2J\\x7f\\xc2\\x9b\\xe2\\x80\\xa8\\xff");
	buf_free(&out);
}
