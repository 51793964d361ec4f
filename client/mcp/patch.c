#include "client/mcp/patch.h"

#include <string.h>

#include "common/strlist.h"
#include "common/utf8.h"

/* No line of a file can be taken for either of these, since each has a mark before it. */
#define FILE_HEADING "\ndiff --git "
#define BINARY_HEADING "\nGIT binary patch\n"

static void
add_without_binaries(struct buf *out, const char *patch)
{
	for (const char *binary; (binary = strstr(patch, BINARY_HEADING));) {
		buf_add(out, patch, binary - patch);
		buf_add_string(out, "\n(binary contents are not shown)");
		patch = strstr(binary, FILE_HEADING) ?: "\n";
	}
	buf_add_string(out, patch);
}

void
patch_add_piece(struct buf *out, const struct json *patch, size_t offset, size_t max_chars,
                struct buf *notes)
{
	struct buf text = {0};

	add_without_binaries(&text, json_is_text(patch) ? json_string(patch) : "");

	const char *whole = buf_string(&text),
	           *piece = whole + utf8_offset(whole, text.len, offset);
	size_t chars = utf8_count(whole, text.len), rest = whole + text.len - piece;
	size_t len = utf8_offset(piece, rest, max_chars);
	const char *newline = memrchr(piece, '\n', len);

	if (len < rest && newline)
		len = newline + 1 - piece;
	buf_add(out, piece, len);
	if (len < rest)
		buf_printf(notes, "[the patch has %zu characters; go on from offset %zu]\n", chars,
		           offset + utf8_count(piece, len));
	else if (chars == 0)
		buf_add_string(notes, "[the patch is empty]\n");
	else if (len == 0)
		buf_printf(notes, "[the patch has only %zu characters]\n", chars);
	buf_free(&text);
}
