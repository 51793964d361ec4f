/* Cutting a stream into frames, and finding their ids, whatever pieces it arrives in. */
#include "protocol/lines.h"

#include "tests/fuzz/support/fuzz.h"

static void
describe(struct buf *out, const char *text, size_t len, struct envelope *envelope)
{
	buf_printf(out, "%zu %s ", len, text ? "held" : "measured");
	buf_add(out, text, text ? len : 0);
	for (int field = 0; field < ENVELOPE_FIELDS; field++) {
		REQUIRE(envelope->values[field].len <= ENVELOPE_MAX_TOKEN + 1);
		buf_add_char(out, '\n');
		buf_add(out, envelope->values[field].data, envelope->values[field].len);
	}
}

static void
read_in_pieces(const char *data, size_t len, size_t cap, struct buf *out)
{
	struct line_reader reader = {.cap = cap};
	struct line line;

	while (len > 0) {
		size_t piece = choose_piece(len);

		len -= piece;
		while (line_reader_next(&reader, &data, &piece, &line))
			describe(out, line.text, line.len, line.envelope);
		REQUIRE(piece == 0 && reader.partial.len <= cap + 1);
	}
	if (line_reader_end(&reader, &line))
		describe(out, line.text, line.len, line.envelope);
	line_reader_free(&reader);
}

static void
read_plainly(const char *data, size_t len, size_t cap, struct buf *out)
{
	for (size_t start = 0, end; start < len; start = end + 1) {
		struct envelope envelope = {0};
		bool is_blank = true;

		for (end = start; end < len && data[end] != '\n'; end++)
			is_blank &= data[end] == ' ' || data[end] == '\t' || data[end] == '\r';
		if (is_blank)
			continue;
		size_t size = end - start - (data[end - 1] == '\r');

		envelope_scan(&envelope, data + start, end - start);
		describe(out, size > cap ? NULL : data + start, size, &envelope);
		envelope_free(&envelope);
	}
}

void
fuzz(const char *data, size_t len)
{
	struct buf found = {0}, expected = {0};
	size_t cap = 1 + choose_below(len + 1);

	read_in_pieces(data, len, cap, &found);
	read_plainly(data, len, cap, &expected);
	REQUIRE(same_bytes(&found, &expected));
	buf_free(&found);
	buf_free(&expected);
}
