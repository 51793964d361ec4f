#include "client/run/literals.h"

#include <ctype.h>
#include <string.h>

#include "common/alloc.h"
#include "protocol/json.h"
#include "protocol/json_write.h"

#define DIGITS "0123456789"
#define BLANKS " \t\r\n"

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

static void
add_json(struct buf *code, const struct literal_syntax *syntax, const struct json *value)
{
	enum json_type type = json_type(value);

	if (type == JSON_NULL) {
		buf_add_string(code, syntax->null);
	} else if (type == JSON_BOOL) {
		buf_add_string(code, json_bool(value, false) ? syntax->yes : syntax->no);
	} else if (type == JSON_STRING) {
		add_text(code, json_string(value), json_length(value));
	} else if (type == JSON_NUMBER) {
		struct buf digits = {0};

		json_put_value(&digits, NULL, value);
		buf_add(code, digits.data, digits.len);
		buf_free(&digits);
	} else {
		bool is_list = type == JSON_ARRAY;

		buf_add_string(code, is_list ? syntax->list_open : syntax->map_open);
		JSON_FOREACH (member, value) {
			if (!is_list) {
				add_text(code, json_key(member), strlen(json_key(member)));
				buf_add_string(code, syntax->map_pair);
			}
			add_json(code, syntax, member);
			buf_add_string(code, json_next(member) ? ", " : "");
		}
		buf_add_string(code, is_list ? syntax->list_close : syntax->map_close);
	}
}

/* JSON's numbers, and also +1, .5 and 5. but not 007, which may be a code. */
static bool
is_number(const char *word)
{
	const char *at = word + (*word == '+' || *word == '-');
	size_t whole = strspn(at, DIGITS), fraction = 0;

	if (whole > 1 && *at == '0')
		return false;
	at += whole;
	if (*at == '.')
		at += 1 + (fraction = strspn(at + 1, DIGITS));
	if (*at == 'e' || *at == 'E') {
		at += 1 + (at[1] == '+' || at[1] == '-');
		if (!isdigit((unsigned char)*at))
			return false;
		at += strspn(at, DIGITS);
	}
	return whole + fraction > 0 && !*at;
}

/* Appends the word as a typed value. False if the word can only be text. */
static bool
add_typed(struct buf *code, const struct literal_syntax *syntax, const char *word,
          enum expectation expectation)
{
	struct buf why = {0};
	struct json *value = json_parse(word, strlen(word), &(struct json_rules){0}, &why);
	size_t start = code->len;
	bool may_be_text = expectation == EXPECT_TEXT;

	if (strcmp(word, "None") == 0 || strcmp(word, "NULL") == 0 || json_type(value) == JSON_NULL)
		buf_add_string(code, syntax->null);
	else if (value && (!may_be_text || json_type(value) == JSON_STRING))
		add_json(code, syntax, value);
	else if (!may_be_text && is_number(word))
		buf_add_string(code, word);
	else if (!may_be_text && (strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0))
		buf_add_string(code, strcasecmp(word, "true") == 0 ? syntax->yes : syntax->no);
	json_free(value);
	buf_free(&why);
	return code->len > start;
}

static char *
trimmed(const char *text)
{
	text += strspn(text, BLANKS);

	size_t len = strlen(text);
	while (len > 0 && strchr(BLANKS, text[len - 1]))
		len--;
	return xstrndup(text, len);
}

bool
literal_assign(struct buf *code, const struct literal_syntax *syntax, const char *name,
               const char *value, enum expectation expectation)
{
	char *word = trimmed(value);
	size_t start = code->len;
	bool ok = true;

	buf_printf(code, "%s%s", name, syntax->assign);
	if (!syntax->null) {
		add_shell_word(code, value);
	} else if (!add_typed(code, syntax, word, expectation)) {
		add_text(code, value, strlen(value));
		ok = expectation != EXPECT_VALUE;
	}
	buf_add_char(code, '\n');
	if (!ok)
		buf_truncate(code, start);
	free(word);
	return ok;
}
