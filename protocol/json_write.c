#include "protocol/json_write.h"

#include <string.h>

#include "common/base64.h"
#include "common/utf8.h"

#define LARGEST_SECONDS 1e12

static void
begin_value(struct buf *out, const char *key)
{
	if (out->len > 0 && !strchr("{[:\n", out->data[out->len - 1]))
		buf_add_char(out, ',');
	if (key) {
		buf_add_char(out, '"');
		json_add_escaped(out, key, strlen(key));
		buf_add(out, "\":", 2);
	}
}

void
json_open(struct buf *out, const char *key, char bracket)
{
	begin_value(out, key);
	buf_add_char(out, bracket);
}

void
json_close(struct buf *out, char bracket)
{
	buf_add_char(out, bracket);
}

static void
add_escape(struct buf *out, unsigned char c)
{
	static const char short_forms[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
	                                   ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
	static const char hex[] = "0123456789abcdef";

	if (short_forms[c])
		buf_add(out, (char[]){'\\', short_forms[c]}, 2);
	else
		buf_add(out, (char[]){'\\', 'u', '0', '0', hex[c >> 4], hex[c & 0xf]}, 6);
}

void
json_add_escaped(struct buf *out, const void *text, size_t len)
{
	const char *bytes = text;
	size_t copied = 0;

	if (len == 0)
		return;
	for (size_t at = 0, size; at < len; at += size) {
		unsigned char c = bytes[at];

		size = 1;
		if (c < 0x80 ? c >= 0x20 && c != '"' && c != '\\'
		             : utf8_next(bytes + at, len - at, &size) == UTF8_VALID)
			continue;
		buf_add(out, bytes + copied, at - copied);
		copied = at + size;
		if (c < 0x80)
			add_escape(out, c);
		else
			buf_add_string(out, UTF8_REPLACEMENT);
	}
	buf_add(out, bytes + copied, len - copied);
}

void
json_put_text(struct buf *out, const char *key, const char *text, size_t len)
{
	json_open(out, key, '"');
	json_add_escaped(out, text, len);
	json_close(out, '"');
}

void
json_put_string(struct buf *out, const char *key, const char *text)
{
	if (text)
		json_put_text(out, key, text, strlen(text));
	else
		json_put_null(out, key);
}

/* Not printf, which is slow and follows the locale. */
static void
add_digits(struct buf *out, uint64_t value, size_t at_least)
{
	char digits[20];
	size_t count = 0;

	for (; value > 0 || count < at_least; value /= 10)
		digits[sizeof(digits) - ++count] = (char)('0' + value % 10);
	buf_add(out, digits + sizeof(digits) - count, count);
}

void
json_put_base64(struct buf *out, const char *key, const char *data, size_t len)
{
	json_open(out, key, '"');
	base64_encode(out, data, len);
	json_close(out, '"');
}

void
json_put_integer(struct buf *out, const char *key, int64_t value)
{
	begin_value(out, key);
	if (value < 0)
		buf_add_char(out, '-');
	add_digits(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 1);
}

void
json_put_seconds(struct buf *out, const char *key, double seconds)
{
	/* Rounded up, so that a tiny duration is not 0. NaN fails the first test. */
	uint64_t micro = seconds > 0 ? (uint64_t)(MIN(seconds, LARGEST_SECONDS) * 1e6 + 0.999) : 0;

	begin_value(out, key);
	add_digits(out, micro / 1000000, 1);
	buf_add_char(out, '.');
	add_digits(out, micro % 1000000, 6);
}

void
json_put_bool(struct buf *out, const char *key, bool value)
{
	begin_value(out, key);
	buf_add_string(out, value ? "true" : "false");
}

void
json_put_null(struct buf *out, const char *key)
{
	json_put_raw(out, key, "null", 4);
}

void
json_put_raw(struct buf *out, const char *key, const char *json, size_t len)
{
	begin_value(out, key);
	buf_add(out, json, len);
}

static size_t
string_size(const char *json)
{
	size_t size = 1;

	while (json[size] != '"')
		size += json[size] == '\\' ? 2 : 1;
	return size + 1;
}

void
json_indent(struct buf *out, const char *json, size_t len)
{
	int depth = 0;

	for (size_t at = 0, size; at < len; at += size) {
		char c = json[at];
		bool opens = c == '{' || c == '[';
		bool is_empty = opens && (json[at + 1] == '}' || json[at + 1] == ']');

		size = c == '"' ? string_size(json + at) : 1 + (size_t)is_empty;
		if (c == '}' || c == ']')
			buf_printf(out, "\n%*s", --depth, "");
		buf_add(out, json + at, size);
		if (c == ':')
			buf_add_char(out, ' ');
		else if (c == ',' || (opens && !is_empty))
			buf_printf(out, "\n%*s", depth += opens, "");
	}
	buf_add_char(out, '\n');
}

void
json_put_any_string(struct buf *out, const char *key, const char *text)
{
	if (text)
		json_put_string(out, key, text);
}

void
json_put_strings(struct buf *out, const char *key, const struct strlist *list)
{
	json_open(out, key, '[');
	for (size_t i = 0; i < list->count; i++)
		json_put_string(out, NULL, list->items[i]);
	json_close(out, ']');
}

void
json_put_any_strings(struct buf *out, const char *key, const struct strlist *list)
{
	if (list->count > 0)
		json_put_strings(out, key, list);
}

void
json_put_if_true(struct buf *out, const char *key, bool value)
{
	if (value)
		json_put_bool(out, key, true);
}
