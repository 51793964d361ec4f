#include "helpers/library/terms.h"

#include <ctype.h>
#include <string.h>

#include "common/utf8.h"

#define GAP '\x1f'

enum kind {
	SEPARATOR,
	LETTER,
	UNSPACED
};

static const struct {
	uint32_t first, last;
	enum kind kind;
} ranges[] = {
    {0x00a0, 0x00a9, SEPARATOR}, {0x0e00, 0x0eff, UNSPACED}, /* Thai and Lao */
    {0x2000, 0x206f, SEPARATOR}, {0x3000, 0x3004, SEPARATOR},
    {0x3008, 0x3020, SEPARATOR}, {0x3040, 0x9fff, UNSPACED}, /* kana and Han */
    {0xac00, 0xd7af, UNSPACED}, /* Hangul, whose particles join their words */
    {0xf900, 0xfaff, UNSPACED},  {0xff01, 0xff0f, SEPARATOR},
    {0xff1a, 0xff1f, SEPARATOR}, {0x20000, 0x3ffff, UNSPACED},
};

static enum kind
classify(const char *text, size_t len, size_t *size)
{
	uint32_t code = (unsigned char)text[0];

	*size = 1;
	if (code < 0x80)
		return isalnum((int)code) ? LETTER : SEPARATOR;
	if (utf8_next(text, len, size) != UTF8_VALID)
		return SEPARATOR;
	code &= 0x7fU >> *size;
	for (size_t i = 1; i < *size; i++)
		code = code << 6 | (text[i] & 0x3f);
	for (size_t i = 0; i < COUNT_OF(ranges); i++)
		if (code >= ranges[i].first && code <= ranges[i].last)
			return ranges[i].kind;
	return LETTER;
}

void
terms_spread(const char *text, size_t len, struct buf *out)
{
	enum kind last = SEPARATOR;

	for (size_t at = 0, size; at < len; at += size) {
		enum kind kind = classify(text + at, len - at, &size);

		if (kind == UNSPACED || last == UNSPACED)
			buf_add_char(out, GAP);
		buf_add(out, text[at] == GAP ? " " : text + at, size);
		last = kind;
	}
}

void
terms_gather(const char *stored, struct buf *out)
{
	for (; stored && *stored; stored++)
		if (*stored != GAP)
			buf_add_char(out, *stored);
}

static void
add_phrase(const char *text, size_t len, struct buf *out)
{
	buf_add_string(out, out->len > 0 ? " OR \"" : "\"");
	terms_spread(text, len, out);
	buf_add_char(out, '"');
}

void
terms_query(const char *text, size_t len, struct buf *out)
{
	enum kind last = SEPARATOR;
	size_t count = 0;

	for (size_t at = 0, size; at < len && count < MAX_QUERY_TERMS; at += size) {
		enum kind kind = classify(text + at, len - at, &size);
		size_t end = at + size, next;

		while (end < len && kind != SEPARATOR &&
		       classify(text + end, len - end, &next) == kind) {
			end += next;
			if (kind == UNSPACED)
				break;
		}
		/* The last character of a run has been looked for in the pair before it. */
		if (kind == LETTER || (kind == UNSPACED && (end > at + size || last != UNSPACED))) {
			add_phrase(text + at, end - at, out);
			count++;
		}
		if (kind == LETTER)
			size = end - at;
		last = kind;
	}
}
