#include "helpers/library/decode.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "common/log.h"
#include "common/utf8.h"

#define UTF8_BOM "\xef\xbb\xbf"

static bool
begins(const char *data, size_t len, const char *mark)
{
	return len >= strlen(mark) && memcmp(data, mark, strlen(mark)) == 0;
}

/* Without a BOM, UTF-16 shows in its spaces and Latin letters: their NULs are all on one side. */
static const char *
guess_utf16(const char *data, size_t len)
{
	size_t nuls[2] = {0};

	for (size_t i = 0; i < len; i++)
		nuls[i % 2] += data[i] == '\0';
	if (len % 2 || MAX(nuls[0], nuls[1]) <= len / 20 ||
	    MIN(nuls[0], nuls[1]) > MAX(nuls[0], nuls[1]) / 10)
		return NULL;
	return nuls[0] > nuls[1] ? "UTF-16BE" : "UTF-16LE";
}

static bool
convert(const char *encoding, const char *data, size_t len, struct buf *out)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	char block[16 * KIB], *in = (char *)data;
	bool ok = true;

	if (converter == (iconv_t)-1) /* NOLINT(performance-no-int-to-ptr) */
		fatal("cannot convert from %s: %m", encoding);
	while (ok && len > 0) {
		char *end = block;
		size_t room = sizeof(block);

		ok = iconv(converter, &in, &len, &end, &room) != (size_t)-1 || errno == E2BIG;
		buf_add(out, block, end - block);
	}
	iconv_close(converter);
	return ok;
}

static bool
to_utf8(const char *data, size_t len, struct buf *out)
{
	const char *encoding = begins(data, len, "\xff\xfe")   ? "UTF-16LE"
	                       : begins(data, len, "\xfe\xff") ? "UTF-16BE"
	                                                       : guess_utf16(data, len);

	if (encoding)
		return convert(encoding, data, len, out);
	if (utf8_valid_prefix(data, len) < len)
		return !begins(data, len, UTF8_BOM) && convert("CP1252", data, len, out);
	buf_add(out, data, len);
	return true;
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
	if (begins(data, len, "%PDF-") || !to_utf8(data, len, text) || !looks_like_text(text))
		return false;
	if (begins(text->data, text->len, UTF8_BOM))
		buf_consume(text, strlen(UTF8_BOM));
	unify_line_ends(text);
	return true;
}
