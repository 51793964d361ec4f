#include "protocol/lines.h"

#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

/* Adds "LENGTH ID TEXT|" to a transcript. */
static void
transcribe(struct buf *out, const struct line *line)
{
	buf_printf(out, "%zu %s ", line->len, envelope_id(line->envelope));
	buf_add(out, line->text ?: "over", line->text ? line->len : 4);
	buf_add_char(out, '|');
}

/* From a copy of exactly that size, so that a sanitizer sees a reader that keeps or overruns it. */
static void
feed(struct line_reader *reader, const char *data, size_t len, struct buf *out)
{
	char *copy = memcpy(xcalloc(len, 1), data, len);
	struct line line;

	for (data = copy; line_reader_next(reader, &data, &len, &line);)
		transcribe(out, &line);
	REQUIRE(len == 0);
	free(copy);
}

static void
read_all(size_t cap, const char *data, size_t len, bool in_chunks, struct buf *out)
{
	struct line_reader reader = {.cap = cap};
	struct line line;

	for (size_t at = 0, chunk; at < len; at += chunk) {
		chunk = in_chunks ? dice_chunk(len - at) : len;
		feed(&reader, data + at, chunk, out);
	}
	if (line_reader_end(&reader, &line))
		transcribe(out, &line);
	REQUIRE(!line_reader_end(&reader, &line));
	line_reader_free(&reader);
}

static const char *const under_a_cap_of_8[][2] = {
    {"a\nb\r\nc", "1 null a|1 null b|1 null c|"},
    {"\n\r\n \t\n               \n ", ""},
    {"a\rb\r\r\n", "4 null a\rb\r|"},
    {"{\"id\":1}\n{\"id\":2}\r\n", "8 1 {\"id\":1}|8 2 {\"id\":2}|"},
    {"{\"id\":10}\nnext\n", "9 10 over|4 null next|"},
    {"{\"a\":\"long\",\"id\":3}", "19 3 over|"},
};

TEST_EACH(a_stream_is_cut_into_lines, COUNT_OF(under_a_cap_of_8))
{
	const char *stream = under_a_cap_of_8[_i][0];
	struct buf out = {0};

	read_all(8, stream, strlen(stream), false, &out);
	ck_assert_str_eq(buf_string(&out), under_a_cap_of_8[_i][1]);
	buf_free(&out);
}

PROPERTY(frames_and_their_ids_survive_any_chunking, 2000)
{
	static const char *const endings[] = {"\n", "\r\n", "\n\n", "\r\n \t\r\n"};
	struct buf stream = {0}, expected = {0}, found = {0};
	size_t cap = 15 + dice_below(60);

	for (size_t id = dice_below(8); id > 0; id--) {
		size_t start = stream.len;

		buf_add_string(&stream, "{\"a\":");
		dice_json(&stream, 2);
		buf_printf(&stream, ",\"id\":%zu}", id);

		size_t len = stream.len - start;
		buf_printf(&expected, "%zu %zu %s|", len, id,
		           len > cap ? "over" : buf_string(&stream) + start);
		if (id > 1 || dice_below(2))
			buf_add_string(&stream, DICE_PICK(endings));
	}
	read_all(cap, stream.data, stream.len, true, &found);
	REQUIRE(holds(&found, expected.data, expected.len));
	buf_free(&stream);
	buf_free(&expected);
	buf_free(&found);
}

PROPERTY(noise_reads_the_same_under_any_chunking, 2000)
{
	static const char *const pieces[] = {
	    "\n", "\r", "\r", " ", "{\"id\":", "7", "}", "\"", "\\"};
	struct buf stream = {0}, whole = {0}, chunked = {0};
	size_t cap = 1 + dice_below(20);

	for (size_t count = dice_below(60); count > 0; count--)
		buf_add_string(&stream, DICE_PICK(pieces));
	read_all(cap, stream.data, stream.len, false, &whole);
	read_all(cap, stream.data, stream.len, true, &chunked);
	REQUIRE(holds(&chunked, whole.data, whole.len));
	buf_free(&stream);
	buf_free(&whole);
	buf_free(&chunked);
}

TEST(a_line_over_the_cap_is_not_held)
{
	struct line_reader reader = {.cap = 1000};
	struct buf chunk = {0}, out = {0};

	add_repeated(&chunk, "x", 500);
	feed(&reader, BYTES("{\"code\":\""), &out);
	for (int i = 0; i < 10000; i++) {
		feed(&reader, chunk.data, chunk.len, &out);
		REQUIRE(reader.partial.capacity + reader.envelope.token.capacity < 4 * KIB);
	}
	feed(&reader, BYTES("\",\"id\":4}\n"), &out);
	ck_assert_str_eq(buf_string(&out), "5000018 4 over|");
	line_reader_free(&reader);
	buf_free(&chunk);
	buf_free(&out);
}

TEST(a_line_that_was_dropped_stays_so_when_the_cap_rises)
{
	struct line_reader reader = {.cap = 4};
	struct buf out = {0};

	feed(&reader, BYTES("012345"), &out);
	reader.cap = 100;
	feed(&reader, BYTES("67\n01234567\n"), &out);
	ck_assert_str_eq(buf_string(&out), "8 null over|8 null 01234567|");
	line_reader_free(&reader);
	buf_free(&out);
}
