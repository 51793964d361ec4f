#include "common/quote.h"

#include <string.h>

#include "common/utf8.h"

#define PLAIN "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=./:,@%"

static bool
is_printable(const char *word)
{
	struct buf escaped = {0};

	utf8_add_escaped(&escaped, word, strlen(word));
	bool is_unchanged = escaped.len == strlen(word);
	buf_free(&escaped);
	return is_unchanged;
}

void
quote_word(struct buf *out, const char *word)
{
	if (*word && !word[strspn(word, PLAIN)]) {
		buf_add_string(out, word);
		return;
	}
	bool needs_escapes = !is_printable(word);

	buf_add_string(out, needs_escapes ? "$'" : "'");
	for (const char *at = word; *at; at++)
		if (needs_escapes && !strchr(PLAIN, *at))
			buf_printf(out, "\\x%02x", (unsigned char)*at);
		else if (*at == '\'')
			buf_add_string(out, "'\\''");
		else
			buf_add_char(out, *at);
	buf_add_char(out, '\'');
}
