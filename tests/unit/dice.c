#include "tests/unit/dice.h"

#include <stdlib.h>

#include "common/utf8.h"
#include "protocol/json_write.h"

static unsigned short state[3];

void
dice_seed(unsigned seed)
{
	state[0] = 0x330e;
	state[1] = (unsigned short)seed;
	state[2] = (unsigned short)(seed >> 16);
	nrand48(state);
}

size_t
dice_below(size_t limit)
{
	return (size_t)(erand48(state) * (double)limit);
}

size_t
dice_chunk(size_t left)
{
	static const size_t scales[] = {1, 2, 4, 16, 100, SIZE_MAX};
	size_t scale = DICE_PICK(scales);

	return 1 + dice_below(MIN(left, scale));
}

uint32_t
dice_code_point(void)
{
	static const uint32_t edges[] = {
	    0,    '\n', '\r',  0x1f,  '"',  '\\',   '{',    '}',    '[',    ':',     ',',     0x7f,
	    0x80, 0xff, 0x7ff, 0x800, 0xc0, 0xd7ff, 0xe000, 0xfffd, 0xffff, 0x10000, 0x10ffff};
	static const size_t ranges[] = {0x80, 0x800, 0xd800, 0x110000};
	uint32_t point = dice_below(2) ? DICE_PICK(edges) : (uint32_t)dice_below(DICE_PICK(ranges));

	return point >= 0xd800 && point <= 0xdfff ? 'x' : point;
}

void
dice_text(struct buf *out, size_t chars)
{
	for (size_t ascii = 0; chars > 0; chars--) {
		if (ascii == 0 && dice_below(16) == 0)
			ascii = dice_below(100);
		utf8_add(out, ascii > 0 ? (uint32_t)('a' + --ascii % 26) : dice_code_point());
	}
}

void
dice_damaged_text(struct buf *out)
{
	static const char bytes[] = {'\x80', '\x8f', '\x90', '\x9f', '\xa0', '\xbf',
	                             '\xc0', '\xc1', '\xc2', '\xe0', '\xe1', '\xed',
	                             '\xf0', '\xf4', '\xf5', '\xff'};

	for (size_t parts = dice_below(8); parts > 0; parts--) {
		dice_text(out, dice_below(50));
		if (out->len > 0 && dice_below(2))
			buf_truncate(out, out->len - 1);
		for (size_t count = dice_below(5); count > 0; count--)
			buf_add_char(out, DICE_PICK(bytes));
	}
}

void
dice_mutate(struct buf *text)
{
	static const char bytes[] = "{}[]\",:\\u0d8-+.e \t\x80\xc0\xff";

	for (size_t count = 1 + dice_below(3); count > 0 && text->len > 0; count--) {
		size_t at = dice_below(text->len), dropped = dice_below(2);
		struct buf changed = {0};

		buf_add(&changed, text->data, at);
		if (dice_below(3))
			buf_add_char(&changed, DICE_PICK(bytes));
		buf_add(&changed, text->data + at + dropped, text->len - at - dropped);
		buf_free(text);
		*text = changed;
	}
}

static void
add_string(struct buf *out, size_t serial)
{
	struct buf text = {0};

	dice_text(&text, dice_below(12));
	buf_printf(out, "\"%zu.", serial);
	json_add_escaped(out, text.data, text.len);
	if (dice_below(8) == 0)
		buf_printf(out, "\\u%04zx", 0xd800 + dice_below(0x800));
	buf_add_char(out, '"');
	buf_free(&text);
}

void
dice_json(struct buf *out, int depth)
{
	static const char *const scalars[] = {
	    "null", "true", "false", "0", "-0", "1.50", "9007199254740993", "-1E+400", "\"\""};
	size_t kind = dice_below(depth > 0 ? 4 : 2);
	bool object = kind == 2;

	if (kind == 0) {
		buf_add_string(out, DICE_PICK(scalars));
		return;
	}
	if (kind == 1) {
		add_string(out, 0);
		return;
	}
	buf_add_char(out, object ? '{' : '[');
	for (size_t i = 0, count = dice_below(5); i < count; i++) {
		if (i > 0)
			buf_add_char(out, ',');
		if (object) {
			add_string(out, i);
			buf_add_char(out, ':');
		}
		dice_json(out, depth - 1);
	}
	buf_add_char(out, object ? '}' : ']');
}
