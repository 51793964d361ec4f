#include "protocol/json_scan.h"

#include <ctype.h>
#include <string.h>

#include "common/utf8.h"
#include "protocol/json_write.h"

struct scanner {
	const char *text;
	size_t len;
	size_t at;
	size_t copied; /* how much of the text `out` accounts for */
	size_t values;
	const struct json_rules *rules;
	struct buf *out;
	struct buf *why;
};

static bool scan_value(struct scanner *s, int depth);

/* The next byte, or -1 at the end. */
static int
peek(const struct scanner *s)
{
	return s->at < s->len ? (unsigned char)s->text[s->at] : -1;
}

static bool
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

static void
skip_space(struct scanner *s)
{
	for (int c; (c = peek(s)) == ' ' || c == '\n' || c == '\r' || c == '\t';)
		s->at++;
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

static bool
scan_escape(struct scanner *s)
{
	size_t start = s->at;
	int unit = take_code_unit(s);

	if (unit < 0) {
		s->at++;
		if (peek(s) <= 0 || !strchr("\"\\/bfnrt", peek(s)))
			return refuse(s, "bad escape in a string");
		s->at++;
		return true;
	}
	if ((unit & 0xfc00) == 0xd800) {
		size_t second = s->at;

		if ((take_code_unit(s) & 0xfc00) == 0xdc00)
			return true;
		s->at = second;
	}
	if (unit == 0 && rewrite_from(s, start))
		buf_add_string(s->out, SCAN_NUL);
	if ((unit & 0xf800) == 0xd800 && rewrite_from(s, start))
		utf8_add(s->out, unit);
	return true;
}

static bool
scan_string(struct scanner *s)
{
	size_t size;

	s->at++;
	for (int c; (c = peek(s)) != '"';) {
		if (c == '\\') {
			if (!scan_escape(s))
				return false;
		} else if (c < 0x20) {
			return refuse(s, c < 0 ? "unfinished string"
			                       : "unescaped control character in a string");
		} else if (c < 0x80) {
			s->at++;
		} else if (utf8_next(s->text + s->at, s->len - s->at, &size) == UTF8_VALID) {
			s->at += size;
		} else {
			return refuse(s, "invalid UTF-8");
		}
	}
	s->at++;
	return true;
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
	if (rewrite_from(s, start)) {
		buf_add(s->out, (char[]){'"', SCAN_RAW_MARK}, 2);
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
scan_opaque(struct scanner *s)
{
	struct scanner inner = {s->text, s->len, s->at, .rules = &(struct json_rules){0},
	                        .why = s->why};
	size_t start = s->at;

	if (!scan_value(&inner, -JSON_MAX_DEPTH))
		return false;
	s->at = inner.at;
	if (rewrite_from(s, start)) {
		buf_add(s->out, (char[]){'"', SCAN_RAW_MARK}, 2);
		json_add_escaped(s->out, s->text + start, s->at - start);
		buf_add_char(s->out, '"');
	}
	return true;
}

static bool
scan_member(struct scanner *s, int depth)
{
	skip_space(s);
	size_t start = s->at;

	if (peek(s) != '"')
		return unexpected(s, "expected a key in double quotes");
	if (!scan_string(s))
		return false;
	bool is_opaque = depth == 1 && is_opaque_key(s, start);

	skip_space(s);
	if (!take(s, ":"))
		return unexpected(s, "expected \":\"");
	skip_space(s);
	if (is_opaque && (peek(s) == '{' || peek(s) == '['))
		return scan_opaque(s);
	return scan_value(s, depth);
}

static bool
scan_container(struct scanner *s, int depth)
{
	bool object = peek(s) == '{';
	const char *closer = object ? "}" : "]";

	if (depth > JSON_MAX_DEPTH)
		return fail(s->why, "nesting deeper than %d", JSON_MAX_DEPTH);
	s->at++;
	skip_space(s);
	if (take(s, closer))
		return true;
	do {
		if (!(object ? scan_member(s, depth) : scan_value(s, depth)))
			return false;
		skip_space(s);
	} while (take(s, ","));
	return take(s, closer) ||
	       unexpected(s, object ? "expected \",\" or \"}\"" : "expected \",\" or \"]\"");
}

static bool
scan_value(struct scanner *s, int depth)
{
	skip_space(s);
	if (s->rules->max_values > 0 && ++s->values > s->rules->max_values)
		return fail(s->why, "more than %zu values", s->rules->max_values);
	if (peek(s) == '"')
		return scan_string(s);
	if (peek(s) == '{' || peek(s) == '[')
		return scan_container(s, depth + 1);
	return take(s, "true") || take(s, "false") || take(s, "null") || scan_number(s);
}

bool
json_scan(const char *text, size_t len, const struct json_rules *rules, struct buf *out,
          struct buf *why)
{
	struct scanner s = {.text = text, .len = len, .rules = rules, .out = out, .why = why};

	if (!scan_value(&s, 0))
		return false;
	skip_space(&s);
	if (s.at < len)
		return unexpected(&s, "trailing text after the JSON value");
	rewrite_from(&s, len);
	return true;
}
