#include "common/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "common/utf8.h"

bool
encoding_to_utf8(const char *encoding, const char *data, size_t len, struct buf *out)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	char block[16 * KIB], *rest = (char *)data;
	bool ok = true;

	if ((intptr_t)converter == -1)
		return false;
	for (bool is_last = false; ok && !is_last;) {
		char *end = block;
		size_t room = sizeof(block);

		/* The last call has no input, and flushes a letter that was waiting for an accent.
		 */
		is_last = len == 0;
		ok = iconv(converter, is_last ? NULL : &rest, &len, &end, &room) != (size_t)-1 ||
		     errno == E2BIG;
		/* glibc passes code points beyond U+10FFFF. */
		size_t valid = utf8_valid_prefix(block, end - block);

		buf_add(out, block, valid);
		ok = ok && block + valid == end;
	}
	iconv_close(converter);
	if (!ok)
		errno = EILSEQ;
	return ok;
}

const char *
encoding_of_mark(const char *data, size_t len, size_t *mark_len)
{
	static const struct {
		const char *mark, *encoding;
	} marks[] = {{"\xef\xbb\xbf", "UTF-8"}, {"\xff\xfe", "UTF-16LE"}, {"\xfe\xff", "UTF-16BE"}};

	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		*mark_len = strlen(marks[i].mark);
		if (len >= *mark_len && memcmp(data, marks[i].mark, *mark_len) == 0)
			return marks[i].encoding;
	}
	*mark_len = 0;
	return NULL;
}
