#include "helpers/proxy/mask.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "common/alloc.h"
#include "common/base64.h"

/* In place of the length of a match: the text ends inside what may yet be one. */
#define UNFINISHED SIZE_MAX

#define HEX_DIGITS "0123456789abcdef"

static void
mark_bytes(bool *table, const char *bytes)
{
	for (; *bytes; bytes++)
		table[(unsigned char)*bytes] = true;
}

static void
add_pattern(struct masker *masker, const char *pattern)
{
	char digit = HEX_DIGITS[(unsigned char)pattern[0] >> 4];

	if (strlist_contains(&masker->patterns, pattern))
		return;
	strlist_add(&masker->patterns, pattern);
	mark_bytes(masker->may_be_first, (char[]){pattern[0], '%', '\\', '\0'});
	/* The second character, the start of its escape, or the rest of the first one's. */
	mark_bytes(masker->may_be_second, (char[]){pattern[1], '%', '\\', '+', pattern[0], 'u', 'U',
	                                           digit, (char)toupper(digit), '\0'});
}

/* Adds the characters that depend on the value alone, when `offset` bytes come before it. */
static void
add_base64(struct masker *masker, const char *value, size_t offset)
{
	char *shifted = xasprintf("%*s%s", (int)offset, "", value);
	size_t first = (8 * offset + 5) / 6, end = 8 * strlen(shifted) / 6;
	struct buf encoded = {0};

	base64_encode(&encoded, shifted, strlen(shifted));
	char *pattern = xstrndup(encoded.data + first, end - first);

	add_pattern(masker, pattern);
	for (char *c = pattern; (c = strpbrk(c, "+/"));)
		*c = *c == '+' ? '-' : '_';
	add_pattern(masker, pattern);
	free(pattern);
	free(shifted);
	buf_free(&encoded);
}

void
masker_add(struct masker *masker, const char *value)
{
	add_pattern(masker, value);
	for (size_t offset = 0; offset < 3; offset++)
		add_base64(masker, value, offset);
}

/* Matches `prefix` and then the byte in hexadecimal. */
static size_t
match_hex(const char *prefix, unsigned char byte, const char *text, size_t len)
{
	const char digits[] = {HEX_DIGITS[byte >> 4], HEX_DIGITS[byte & 15]};
	size_t before = strlen(prefix), size = before + sizeof(digits);

	for (size_t i = 0; i < MIN(len, size); i++)
		if (tolower((unsigned char)text[i]) !=
		    (i < before ? prefix[i] : digits[i - before]))
			return 0;
	return len < size ? UNFINISHED : size;
}

static size_t
match_escape(char c, const char *text, size_t len)
{
	if (text[0] == '+')
		return c == ' ';
	if (text[0] == '%')
		return match_hex("%", c, text, len);
	if (text[0] != '\\')
		return 0;
	return len > 1 && text[1] == c && strchr("\"/\\", c) ? 2 : match_hex("\\u00", c, text, len);
}

/* The length of the pattern's match at the start of the text, or 0. */
static size_t
match(const char *pattern, bool allows_escapes, const char *text, size_t len, bool is_end)
{
	size_t at = 0;

	for (size_t size; *pattern; pattern++, at += size) {
		if (at == len)
			return is_end ? 0 : UNFINISHED;
		size = allows_escapes ? match_escape(*pattern, text + at, len - at) : 0;
		if (size == UNFINISHED && !is_end)
			return UNFINISHED;
		if (size == 0 || size == UNFINISHED)
			size = text[at] == *pattern;
		if (size == 0)
			return 0;
	}
	return at;
}

/* A value may itself hold what looks like an escape, so it is also tried as it is. */
static size_t
longest_match(const struct masker *masker, const char *text, size_t len, bool is_end)
{
	bool may_be_escape = text[0] == '%' || text[0] == '\\';
	size_t longest = 0;

	for (char **pattern = masker->patterns.items; *pattern; pattern++)
		for (int escapes = 0; escapes < 2 && (may_be_escape || **pattern == *text);
		     escapes++) {
			size_t size = match(*pattern, escapes, text, len, is_end);

			longest = MAX(longest, size);
		}
	return longest;
}

/* Passes over the bytes where no find can begin, which are nearly all. */
static size_t
next_candidate(const struct masker *masker, const unsigned char *text, size_t at, size_t len)
{
	while (at + 1 < len &&
	       !(masker->may_be_first[text[at]] & masker->may_be_second[text[at + 1]]))
		at++;
	return at;
}

/* Masks in place, and returns how much is sure. Finds may overlap, so each byte is read first. */
static size_t
scan(struct masker *masker, char *text, size_t len, bool is_end, size_t *covered)
{
	size_t at = 0, end = *covered;

	for (; at < len; at++) {
		if (at >= end)
			at = next_candidate(masker, (const unsigned char *)text, at, len);
		if (masker->may_be_first[(unsigned char)text[at]]) {
			size_t size = longest_match(masker, text + at, len - at, is_end);

			if (size == UNFINISHED)
				break;
			end = MAX(end, at + size);
			masker->has_masked |= size > 0;
		}
		if (at < end)
			text[at] = '*';
	}
	*covered = end - MIN(end, at);
	return at;
}

void
masker_feed(struct masker *masker, const char *data, size_t len, bool is_end, struct buf *out)
{
	size_t start = out->len;

	buf_add(out, masker->held.data, masker->held.len);
	buf_add(out, data, len);
	if (out->len == start || masker->patterns.count == 0)
		return;
	size_t sure =
	    start + scan(masker, out->data + start, out->len - start, is_end, &masker->covered);

	buf_clear(&masker->held);
	buf_add(&masker->held, out->data + sure, out->len - sure);
	buf_truncate(out, sure);
}

void
masker_apply(struct masker *masker, char *text, size_t len)
{
	scan(masker, text, len, true, &(size_t){0});
}

void
masker_free(struct masker *masker)
{
	strlist_free(&masker->patterns);
	buf_free(&masker->held);
	*masker = (struct masker){0};
}
