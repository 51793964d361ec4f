#include "protocol/caps.h"

#include "common/utf8.h"
#include "protocol/capture.h"
#include "protocol/errors.h"
#include "protocol/json_write.h"
#include "tests/unit/unit.h"

TEST(no_code_point_takes_more_than_six_bytes)
{
	struct buf raw = {0}, text = {0}, json = {0};
	size_t widest = 0;

	for (uint32_t point = 0; point <= 0x10ffff; point++) {
		struct utf8_decoder decoder = {0};

		buf_clear(&raw);
		buf_clear(&json);
		utf8_add(&raw, point);

		/* As output is treated: a surrogate is repaired, and then it is counted. */
		size_t len = raw.len;
		const char *repaired = utf8_decode(&decoder, raw.data, &len, &text);
		size_t chars = utf8_count(repaired, len);

		json_add_escaped(&json, repaired, len);
		REQUIRE(chars == (point >= 0xd800 && point <= 0xdfff ? 3 : 1));
		widest = MAX(widest, (json.len + chars - 1) / chars);
	}
	ck_assert_uint_eq(widest, 6);
	ck_assert_uint_eq(widest, MAX_BYTES_PER_CHAR);
	buf_free(&raw);
	buf_free(&text);
	buf_free(&json);
}

TEST(the_frame_cap_is_the_published_formula)
{
	ck_assert_uint_eq(max_frame_bytes(1), 2000018);
	ck_assert_uint_eq(max_frame_bytes(DEFAULT_MAX_OUTPUT), 20000000);
	ck_assert_uint_eq(max_frame_bytes(LARGEST_MAX_OUTPUT), 1802000000);
}

static const size_t output_caps[] = {1, 1000, DEFAULT_MAX_OUTPUT};

TEST_EACH(the_widest_output_fits_in_a_frame, COUNT_OF(output_caps))
{
	static const char *const texts[] = {"stdout", "stderr", "traceback"};
	size_t cap = output_caps[_i];
	struct buf widest = {0}, frame = {0};
	struct capture capture;

	add_repeated(&widest, "\x01", cap + MAX_MESSAGE_CHARS);
	capture_init(&capture, cap, TRUNCATE_MIDDLE);
	capture_add(&capture, widest.data, widest.len);
	json_open(&frame, NULL, '{');
	json_put_text(&frame, "id", widest.data, MAX_ID_BYTES);
	error_put(&frame, ERROR_EXCEPTION, widest.data, widest.len);
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		capture_put(&capture, &frame, texts[i]);
	json_close(&frame, '}');
	ck_assert_uint_gt(frame.len, 18 * cap);
	ck_assert_uint_le(frame.len, max_frame_bytes(cap));
	capture_clear(&capture);
	buf_free(&widest);
	buf_free(&frame);
}
