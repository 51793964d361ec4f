#include "client/run/literals.h"

#include <math.h>
#include <string.h>

#include "protocol/json_write.h"

/* JSON's escapes mean the same in Python and in R. */
static void
add_text(struct buf *code, const char *text, size_t len)
{
	buf_add_char(code, '"');
	json_add_escaped(code, text, len);
	buf_add_char(code, '"');
}

static void
add_shell_word(struct buf *code, const char *text)
{
	buf_add_char(code, '\'');
	for (; *text; text++)
		if (*text == '\'')
			buf_add_string(code, "'\\''");
		else
			buf_add_char(code, *text);
	buf_add_char(code, '\'');
}

void
literal_add_path(struct buf *code, const struct literal_syntax *syntax, const char *path)
{
	if (syntax->null) {
		add_text(code, path, strlen(path));
		return;
	}
	/* Each byte is escaped, since a path need not be UTF-8. */
	buf_add_string(code, "$'");
	for (const char *byte = path; *byte; byte++)
		buf_printf(code, "\\x%02x", (unsigned char)*byte);
	buf_add_char(code, '\'');
}

void
literal_add_words(struct buf *code, const struct literal_syntax *syntax, char *const *words)
{
	buf_add_string(code, syntax->null ? syntax->list_open : "");
	for (; *words; words++) {
		literal_add_path(code, syntax, *words);
		buf_add_string(code, !words[1] ? "" : syntax->null ? ", " : " ");
	}
	buf_add_string(code, syntax->null ? syntax->list_close : "");
}

static void
add_json(struct buf *code, const struct json *value)
{
	struct buf text = {0};

	json_put_value(&text, NULL, value);
	buf_add(code, text.data, text.len);
	buf_free(&text);
}

/* Each language has its own names for infinity and NaN, but all have this arithmetic. */
static void
add_number(struct buf *code, const struct json *value)
{
	double number = json_number(value, 0);

	if (json_is_integer(value) || isfinite(number))
		add_json(code, value);
	else
		buf_add_string(code, isnan(number) ? "1e999 * 0" : number < 0 ? "-1e999" : "1e999");
}

static void
add_typed(struct buf *code, const struct literal_syntax *syntax, const struct json *value)
{
	enum json_type type = json_type(value);

	if (type == JSON_NULL) {
		buf_add_string(code, syntax->null);
	} else if (type == JSON_BOOL) {
		buf_add_string(code, json_bool(value, false) ? syntax->yes : syntax->no);
	} else if (type == JSON_STRING) {
		add_json(code, value);
	} else if (type == JSON_NUMBER) {
		add_number(code, value);
	} else {
		bool is_list = type == JSON_ARRAY;

		buf_add_string(code, is_list ? syntax->list_open : syntax->map_open);
		JSON_FOREACH (member, value) {
			if (!is_list) {
				add_text(code, json_key(member), strlen(json_key(member)));
				buf_add_string(code, syntax->map_pair);
			}
			add_typed(code, syntax, member);
			buf_add_string(code, json_next(member) ? ", " : "");
		}
		buf_add_string(code, is_list ? syntax->list_close : syntax->map_close);
	}
}

static bool
add_shell_scalar(struct buf *code, const struct json *value)
{
	enum json_type type = json_type(value);

	if (type == JSON_BOOL || type == JSON_NUMBER) {
		add_json(code, value);
		return true;
	}
	const char *text = json_string(value) ?: "";

	add_shell_word(code, text);
	return type == JSON_NULL || (type == JSON_STRING && strlen(text) == json_length(value));
}

bool
literal_add(struct buf *code, const struct literal_syntax *syntax, const struct json *value)
{
	if (syntax->null) {
		add_typed(code, syntax, value);
		return true;
	}
	if (json_type(value) != JSON_ARRAY)
		return add_shell_scalar(code, value);
	buf_add_char(code, '(');
	JSON_FOREACH (item, value) {
		if (!add_shell_scalar(code, item))
			return false;
		buf_add_string(code, json_next(item) ? " " : "");
	}
	buf_add_char(code, ')');
	return true;
}
