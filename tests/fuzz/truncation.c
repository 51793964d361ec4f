/* Output that is repaired and capped in pieces is what it would be if it were cut whole. */
#include "common/utf8.h"
#include "protocol/capture.h"
#include "tests/fuzz/support/fuzz.h"

static void
capture_in_pieces(struct capture *capture, const char *data, size_t len)
{
	struct utf8_decoder decoder = {0};
	struct buf scratch = {0};

	for (size_t at = 0, piece; at < len; at += piece) {
		size_t size = piece = choose_piece(len - at);
		const char *text = utf8_decode(&decoder, data + at, &size, &scratch);

		capture_add(capture, text, size);
		REQUIRE(capture->head.len <= 4 * capture->head_limit);
		REQUIRE(capture->tail.text.len <= 2 * 4 * capture->tail.limit);
		if (choose_below(8) == 0)
			tail_trim(&capture->tail);
	}
	const char *last = utf8_decode_end(&decoder);

	capture_add(capture, last, strlen(last));
	buf_free(&scratch);
}

static void
cut_plainly(struct buf *out, const char *text, size_t len, size_t cap, enum truncation truncation)
{
	size_t head = truncation == TRUNCATE_END ? cap : cap * 2 / 5, chars = 0, seen = 0;

	for (size_t i = 0; i < len; i++)
		chars += (text[i] & 0xc0) != 0x80;
	for (size_t i = 0; i < len; i++) {
		bool starts = (text[i] & 0xc0) != 0x80;

		seen += starts;
		if (chars <= cap || seen <= head || seen > chars - (cap - head))
			buf_add_char(out, text[i]);
		else if (starts && seen == head + 1 && truncation == TRUNCATE_END)
			buf_add_string(out, "\n... (output truncated)");
		else if (starts && seen == head + 1)
			buf_printf(out, "\n... (%zu characters omitted) ...\n", chars - cap);
	}
}

void
fuzz(const char *data, size_t len)
{
	enum truncation truncation = choose_below(2) ? TRUNCATE_MIDDLE : TRUNCATE_END;
	size_t cap = 1 + choose_below(len + 1);
	struct buf found = {0}, expected = {0}, scratch = {0}, written = {0};
	struct capture capture;

	capture_init(&capture, cap, truncation);
	capture_in_pieces(&capture, data, len);
	capture_render(&capture, &found);
	data = utf8_repair(data, &len, &scratch);
	cut_plainly(&expected, data, len, cap, truncation);
	REQUIRE(is_utf8(&found) && same_bytes(&found, &expected));

	capture_put(&capture, &written, NULL);

	struct json *text = require_json(&written);

	REQUIRE(json_length(text) == found.len);
	REQUIRE(memcmp(json_string(text), buf_string(&found), found.len) == 0);
	json_free(text);
	capture_clear(&capture);
	buf_free(&found);
	buf_free(&expected);
	buf_free(&scratch);
	buf_free(&written);
}
