#include "helpers/library/decode.h"

#include <errno.h>
#include <string.h>

#include "common/encoding.h"
#include "common/log.h"
#include "common/utf8.h"

/* A PDF may be all in ASCII, and is still no text to search. */
#define PDF_MARK "%PDF-"

/*
 * For a file with no byte order mark. UTF-16 has a NUL in each space and Latin letter, always in
 * the same half; a binary file has NULs in both.
 */
static const char *
unmarked_encoding(const char *data, size_t len)
{
	size_t nuls[2] = {0};

	for (size_t i = 0; i < len; i++)
		nuls[i % 2] += data[i] == '\0';
	size_t most = MAX(nuls[0], nuls[1]), fewest = MIN(nuls[0], nuls[1]);

	if (most > len / 20 && fewest <= most / 10)
		return nuls[0] > nuls[1] ? "UTF-16BE" : "UTF-16LE";
	return utf8_valid_prefix(data, len) == len ? "UTF-8" : "CP1252";
}

static bool
looks_like_text(const struct buf *text)
{
	size_t controls = 0;

	for (size_t i = 0; i < text->len; i++) {
		unsigned char c = text->data[i];

		if (c == '\0')
			return false;
		controls += c < ' ' && !strchr("\b\t\n\v\f\r\033", c);
	}
	return controls <= 1 + text->len / 50;
}

static void
unify_line_ends(struct buf *text)
{
	size_t kept = 0;

	for (size_t i = 0; i < text->len; i++)
		if (text->data[i] != '\r')
			text->data[kept++] = text->data[i];
		else if (i + 1 == text->len || text->data[i + 1] != '\n')
			text->data[kept++] = '\n';
	buf_truncate(text, kept);
}

bool
decode_text(const char *data, size_t len, struct buf *text)
{
	if (len >= strlen(PDF_MARK) && memcmp(data, PDF_MARK, strlen(PDF_MARK)) == 0)
		return false;
	size_t mark_len;
	const char *encoding =
	    encoding_of_mark(data, len, &mark_len) ?: unmarked_encoding(data, len);
	bool is_valid = encoding_to_utf8(encoding, data + mark_len, len - mark_len, text);

	if (!is_valid && errno != EILSEQ)
		fatal("cannot convert from %s: %m", encoding);
	if (!is_valid || !looks_like_text(text))
		return false;
	unify_line_ends(text);
	return true;
}
