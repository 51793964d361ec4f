#include "protocol/capture.h"

#include "common/utf8.h"
#include "protocol/json.h"
#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

static const struct {
	enum truncation truncation;
	size_t cap;
	const char *text, *kept;
} examples[] = {
    {TRUNCATE_MIDDLE, 5, "", ""},
    {TRUNCATE_MIDDLE, 5, "αβγδε", "αβγδε"},
    {TRUNCATE_MIDDLE, 5, "αβγδεζ", "αβ\n... (1 characters omitted) ...\nδεζ"},
    {TRUNCATE_MIDDLE, 4, "0123456789", "0\n... (6 characters omitted) ...\n789"},
    {TRUNCATE_MIDDLE, 1, "abc", "\n... (2 characters omitted) ...\nc"},
    {TRUNCATE_END, 3, "αβγ", "αβγ"},
    {TRUNCATE_END, 3, "αβγδ", "αβγ\n... (output truncated)"},
};

TEST_EACH(text_is_cut_as_published, COUNT_OF(examples))
{
	struct capture capture;
	struct buf out = {0};

	capture_init(&capture, examples[_i].cap, examples[_i].truncation);
	for (int use = 0; use < 2; use++) {
		capture_add(&capture, examples[_i].text, strlen(examples[_i].text));
		capture_render(&capture, &out);
		ck_assert_str_eq(buf_string(&out), examples[_i].kept);
		capture_clear(&capture);
		buf_free(&out);
	}
}

/* Bytes arrive in any chunks, and are decoded on their way, as a cell's output is. */
static void
feed(struct capture *capture, const struct buf *text)
{
	struct utf8_decoder decoder = {0};
	struct buf scratch = {0};

	for (size_t at = 0, chunk; at < text->len; at += chunk) {
		size_t len = chunk = dice_chunk(text->len - at);
		const char *decoded = utf8_decode(&decoder, text->data + at, &len, &scratch);

		capture_add(capture, decoded, len);
	}
	buf_free(&scratch);
}

/* Builds a text from its three parts, so that what must be kept is known without cutting. */
static void
compose(enum truncation truncation, size_t cap, size_t omitted, struct buf *text, struct buf *kept)
{
	size_t head = truncation == TRUNCATE_END ? cap : cap * 40 / 100;

	dice_text(text, head);
	buf_add(kept, text->data, text->len);
	dice_text(text, omitted);
	if (omitted > 0 && truncation == TRUNCATE_END)
		buf_add_string(kept, "\n... (output truncated)");
	else if (omitted > 0)
		buf_printf(kept, "\n... (%zu characters omitted) ...\n", omitted);
	size_t tail_start = text->len;
	dice_text(text, cap - head);
	buf_add(kept, text->data + tail_start, text->len - tail_start);
}

PROPERTY(truncation_is_the_same_under_any_chunking, 3000)
{
	static const size_t excesses[] = {1, 3, 100, 1000};
	enum truncation truncation = dice_below(3) ? TRUNCATE_MIDDLE : TRUNCATE_END;
	size_t cap = dice_chunk(300), omitted = dice_below(DICE_PICK(excesses));
	struct buf text = {0}, kept = {0}, plain = {0}, json = {0};
	struct capture capture;

	compose(truncation, cap, omitted, &text, &kept);
	capture_init(&capture, cap, truncation);
	feed(&capture, &text);
	REQUIRE(capture_omitted(&capture) == omitted);
	capture_render(&capture, &plain);
	REQUIRE(holds(&plain, kept.data, kept.len));

	capture_put(&capture, &json, NULL);
	struct json *parsed = json_parse(json.data, json.len, &(struct json_rules){0}, &plain);
	REQUIRE(holds(&kept, json_string(parsed), json_length(parsed)));

	json_free(parsed);
	capture_clear(&capture);
	buf_free(&text);
	buf_free(&kept);
	buf_free(&plain);
	buf_free(&json);
}

TEST(memory_follows_the_cap_and_not_the_text)
{
	struct capture capture;
	struct buf text = {0};

	add_repeated(&text, "😀", 250000);
	capture_init(&capture, 1000, TRUNCATE_MIDDLE);
	for (size_t len = 4; len <= text.len; len += len < 8000 ? 4 : len) {
		capture_add(&capture, text.data, len);
		REQUIRE(capture.head.capacity + capture.tail.text.capacity < 32 * KIB);
	}
	capture_clear(&capture);
	buf_free(&text);
}
