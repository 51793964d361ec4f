#include "common/base64.h"

#include <stdint.h>
#include <string.h>

#define BLOCK (4 * KIB)

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void
base64_encode(struct buf *out, const char *data, size_t len)
{
	char block[BLOCK];
	size_t used = 0;

	for (size_t at = 0; at < len; at += 3) {
		size_t count = MIN(3, len - at);
		uint32_t bits = 0;

		for (size_t i = 0; i < 3; i++)
			bits = bits << 8 | (i < count ? (unsigned char)data[at + i] : 0);
		for (size_t i = 0; i < 4; i++)
			block[used++] =
			    (char)(i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=');
		if (used == sizeof(block)) {
			buf_add(out, block, used);
			used = 0;
		}
	}
	buf_add(out, block, used);
}

bool
base64_decode(struct buf *out, const char *text, size_t len, enum base64_padding padding)
{
	unsigned char values[256] = {0}; /* one more than each digit's */
	char block[BLOCK] = {0};
	size_t used = 0, pads = 0;
	uint32_t bits = 0;
	int held = 0;

	for (size_t i = 0; i < strlen(digits); i++)
		values[(unsigned char)digits[i]] = i + 1;
	for (size_t at = 0; at < len; at++) {
		unsigned value = values[(unsigned char)text[at]];

		if (!value && (!text[at] || !strchr("=\r\n", text[at])))
			return false;
		pads += text[at] == '=';
		if (!value)
			continue;
		if (pads > 0 && padding == BASE64_EXACT_PADDING)
			return false;
		bits = bits << 6 | (value - 1);
		if ((held += 6) >= 8)
			block[used++] = (char)(bits >> (held -= 8));
		if (used == sizeof(block)) {
			buf_add(out, block, used);
			used = 0;
		}
	}
	buf_add(out, block, used);
	/* Each pad stands for two bits that are left over, and those are zeros. */
	return padding == BASE64_ANY_PADDING ||
	       (held < 6 && 2 * pads == (size_t)held && (bits & ((1U << held) - 1)) == 0);
}
