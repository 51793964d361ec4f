#include "protocol/json_scan.h"

#include <ctype.h>
#include <string.h>

#include "common/utf8.h"
#include "protocol/json_keys.h"
#include "protocol/json_write.h"

struct scanner {
	const char *text;
	size_t len;
	size_t at;
	size_t copied; /* how much of the text `out` accounts for */
	size_t values, max_values;
	size_t opaque_values;
	const struct json_rules *rules;
	struct json_keys *keys; /* NULL if keys may be repeated */
	struct buf *out;
	struct strlist *opaque_texts;
	bool is_opaque; /* `out` gets the text as json_put_value() would write it */
	struct buf *why;
};

static bool scan_value(struct scanner *s, int depth);

/* The next byte, or -1 at the end. */
static int
peek(const struct scanner *s)
{
	return s->at < s->len ? (unsigned char)s->text[s->at] : -1;
}

static inline bool
take(struct scanner *s, const char *word)
{
	size_t len = strlen(word);

	if (s->len - s->at < len || memcmp(s->text + s->at, word, len) != 0)
		return false;
	s->at += len;
	return true;
}

static bool
refuse(const struct scanner *s, const char *problem)
{
	size_t line = 1, column = 1;

	for (size_t i = 0; i < s->at; i++) {
		line += s->text[i] == '\n';
		column = s->text[i] == '\n' ? 1 : column + 1;
	}
	if (s->at == s->len)
		return fail(s->why, "%s where the text ends", problem);
	if (line > 1)
		return fail(s->why, "%s at line %zu, byte %zu", problem, line, column);
	return fail(s->why, "%s at byte %zu", problem, column);
}

static bool
unexpected(const struct scanner *s, const char *problem)
{
	size_t size;
	bool invalid =
	    s->at < s->len && utf8_next(s->text + s->at, s->len - s->at, &size) != UTF8_VALID;

	return refuse(s, invalid ? "invalid UTF-8" : problem);
}

/* Copies the text up to `start`, and leaves the caller to write what has been read since. */
static struct buf *
rewrite_from(struct scanner *s, size_t start)
{
	if (s->out)
		buf_add(s->out, s->text + s->copied, start - s->copied);
	s->copied = s->at;
	return s->out;
}

static inline void
skip_space(struct scanner *s)
{
	size_t start = s->at;

	for (int c; (c = peek(s)) == ' ' || c == '\n' || c == '\r' || c == '\t';)
		s->at++;
	if (s->at > start && s->is_opaque)
		rewrite_from(s, start);
}

/* Reads \uXXXX. Returns -1, having read nothing, if that is not next. */
static int
take_code_unit(struct scanner *s)
{
	size_t start = s->at;
	int unit = 0;

	if (!take(s, "\\u"))
		return -1;
	for (int i = 0; i < 4; i++, s->at++) {
		int c = peek(s);

		if (!isxdigit(c)) {
			s->at = start;
			return -1;
		}
		unit = unit * 16 + (isdigit(c) ? c - '0' : (c | 0x20) - 'a' + 10);
	}
	return unit;
}

/* Returns the code point that the escape stands for, which may be a lone surrogate; or -1. */
static int
take_escape(struct scanner *s)
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	int unit = take_code_unit(s);

	if (unit < 0) {
		s->at++;
		const char *letter = peek(s) > 0 ? strchr(letters, peek(s)) : NULL;

		if (!letter)
			return -1;
		s->at++;
		return meanings[letter - letters];
	}
	if ((unit & 0xfc00) == 0xd800) {
		size_t second = s->at;
		int low = take_code_unit(s);

		if ((low & 0xfc00) == 0xdc00)
			return 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
		s->at = second;
	}
	return unit;
}

static bool
is_surrogate(int code_point)
{
	return (code_point & ~0x7ff) == 0xd800;
}

/* In the form that json_put_value() writes. */
static void
add_written(struct buf *out, int code_point)
{
	if (is_surrogate(code_point))
		buf_printf(out, "\\u%04x", code_point);
	else if (code_point < 0x80)
		json_add_escaped(out, &(char){(char)code_point}, 1);
	else
		utf8_add(out, code_point);
}

/* In the form that cJSON is given: see json_scan.h. */
static void
add_code_point(struct buf *out, int code_point)
{
	if (code_point == 0)
		buf_add_string(out, SCAN_NUL);
	else
		utf8_add(out, code_point);
}

static bool
scan_escape(struct scanner *s, struct buf *unescaped)
{
	size_t start = s->at;
	int code_point = take_escape(s);

	if (code_point < 0)
		return refuse(s, "bad escape in a string");
	if (unescaped)
		add_code_point(unescaped, code_point);
	if (s->is_opaque)
		add_written(rewrite_from(s, start), code_point);
	else if ((code_point == 0 || is_surrogate(code_point)) && rewrite_from(s, start))
		add_code_point(s->out, code_point);
	return true;
}

/* Moves to the next quote, backslash or byte that no string may hold. */
static void
skip_plain_text(struct scanner *s)
{
	const char *text = s->text;
	size_t at = s->at, len = s->len, size;

	while (at < len) {
		unsigned char c = text[at];

		if (c >= 0x20 && c < 0x80 && c != '"' && c != '\\')
			at++;
		else if (c >= 0x80 && utf8_next(text + at, len - at, &size) == UTF8_VALID)
			at += size;
		else
			break;
	}
	s->at = at;
}

/* Appends the string's contents to `unescaped`, unless that is NULL. */
static bool
scan_string(struct scanner *s, struct buf *unescaped)
{
	s->at++;
	for (;;) {
		size_t start = s->at;

		skip_plain_text(s);
		if (unescaped)
			buf_add(unescaped, s->text + start, s->at - start);
		if (take(s, "\""))
			return true;
		if (peek(s) != '\\')
			return refuse(s, peek(s) < 0 ? "unfinished string"
			                 : peek(s) < 0x20
			                     ? "unescaped control character in a string"
			                     : "invalid UTF-8");
		if (!scan_escape(s, unescaped))
			return false;
	}
}

static bool
take_digits(struct scanner *s)
{
	size_t start = s->at;

	while (isdigit(peek(s)))
		s->at++;
	return s->at > start;
}

static bool
take_number(struct scanner *s)
{
	take(s, "-");
	if (!take(s, "0") && !take_digits(s))
		return false;
	if (take(s, ".") && !take_digits(s))
		return false;
	if (!take(s, "e") && !take(s, "E"))
		return true;
	if (!take(s, "+"))
		take(s, "-");
	return take_digits(s);
}

static bool
scan_number(struct scanner *s)
{
	size_t start = s->at;

	if (take(s, "NaN") || take(s, "Infinity") || take(s, "-Infinity")) {
		if (!s->rules->allow_nan) {
			s->at = start;
			return refuse(s, "NaN or Infinity, which JSON does not have,");
		}
	} else if (!take_number(s)) {
		return unexpected(s, s->at == start ? "expected a JSON value" : "bad number");
	}
	if (!s->is_opaque && rewrite_from(s, start)) {
		buf_add(s->out, (char[]){'"', SCAN_NUMBER_MARK}, 2);
		buf_add(s->out, s->text + start, s->at - start);
		buf_add_char(s->out, '"');
	}
	return true;
}

static bool
is_opaque_key(const struct scanner *s, size_t start)
{
	size_t len = s->at - start - 2;

	for (const char *const *key = s->rules->opaque; key && *key; key++)
		if (strlen(*key) == len && memcmp(s->text + start + 1, *key, len) == 0)
			return true;
	return false;
}

static bool
scan_opaque(struct scanner *s, int depth)
{
	const struct json_rules *rules = s->rules;
	struct buf text = {0};
	struct scanner inner = {
	    .text = s->text,
	    .len = s->len,
	    .at = s->at,
	    .copied = s->at,
	    .values = s->opaque_values,
	    .max_values = rules->max_opaque_values,
	    .rules = &(struct json_rules){.allow_nan = rules->allow_nan},
	    .keys = rules->lax_opaque ? NULL : s->keys,
	    .out = &text,
	    .is_opaque = true,
	    .why = s->why,
	};
	size_t start = s->at;

	if (!scan_value(&inner, rules->lax_opaque ? -JSON_MAX_DEPTH : depth)) {
		buf_free(&text);
		return false;
	}
	rewrite_from(&inner, inner.at);
	s->at = inner.at;
	s->opaque_values = inner.values;
	buf_printf(rewrite_from(s, start), "\"%c%zu\"", SCAN_OPAQUE_MARK, s->opaque_texts->count);
	strlist_adopt(s->opaque_texts, buf_take(&text));
	return true;
}

static bool
scan_member(struct scanner *s, int depth)
{
	skip_space(s);
	size_t start = s->at;

	if (peek(s) != '"')
		return unexpected(s, "expected a key in double quotes");
	if (!scan_string(s, s->keys ? &s->keys->text : NULL))
		return false;
	if (s->keys)
		json_keys_end_key(s->keys);
	bool is_opaque = depth == 1 && is_opaque_key(s, start);

	skip_space(s);
	if (!take(s, ":"))
		return unexpected(s, "expected \":\"");
	skip_space(s);
	if (is_opaque && (peek(s) == '{' || peek(s) == '['))
		return scan_opaque(s, depth);
	return scan_value(s, depth);
}

static bool
scan_container(struct scanner *s, int depth)
{
	bool object = peek(s) == '{';
	int closer = object ? '}' : ']';

	if (depth > JSON_MAX_DEPTH)
		return fail(s->why, "nesting deeper than %d", JSON_MAX_DEPTH);
	s->at++;
	skip_space(s);
	if (peek(s) != closer) {
		do {
			if (!(object ? scan_member(s, depth) : scan_value(s, depth)))
				return false;
			skip_space(s);
		} while (take(s, ","));
	}
	if (peek(s) != closer)
		return unexpected(s,
		                  object ? "expected \",\" or \"}\"" : "expected \",\" or \"]\"");
	s->at++;
	return true;
}

static bool
scan_value(struct scanner *s, int depth)
{
	skip_space(s);
	if (++s->values > s->max_values && s->max_values > 0)
		return fail(s->why, "more than %zu values", s->max_values);
	if (peek(s) == '"')
		return scan_string(s, NULL);
	if (peek(s) == '{' && s->keys) {
		struct json_keys_mark mark = json_keys_open(s->keys);

		return scan_container(s, depth + 1) && json_keys_close(s->keys, mark, s->why);
	}
	if (peek(s) == '{' || peek(s) == '[')
		return scan_container(s, depth + 1);
	return take(s, "true") || take(s, "false") || take(s, "null") || scan_number(s);
}

bool
json_scan(const char *text, size_t len, const struct json_rules *rules, struct buf *out,
          struct strlist *opaque_texts, struct buf *why)
{
	struct json_keys keys = {0};
	struct scanner s = {
	    .text = text,
	    .len = len,
	    .max_values = rules->max_values,
	    .rules = rules,
	    .keys = out ? &keys : NULL,
	    .out = out,
	    .opaque_texts = opaque_texts,
	    .why = why,
	};
	bool ok = scan_value(&s, 0);

	buf_free(&keys.text);
	if (!ok)
		return false;
	skip_space(&s);
	if (s.at < len)
		return unexpected(&s, "trailing text after the JSON value");
	rewrite_from(&s, len);
	return true;
}
