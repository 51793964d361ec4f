#include "protocol/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <string.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/utf8.h"

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS " \t"

/*
 * inih knows nothing of quotes, does not report a heading without keys, and cuts a long heading. So
 * inih is handed one clean statement at a time, and headings are tracked here.
 */
struct reading {
	struct ini_entry entry;
	ini_visitor *visit;
	void *context;
	const char *at, *end;
	unsigned lines_read, line;
	struct buf statement, why;
	char *section;
	struct strlist seen;
};

static size_t
take_line(struct reading *reading, const char **line)
{
	const char *at = *line = reading->at;

	while (at < reading->end && *at != '\n' && *at != '\r')
		at++;
	reading->at = at + (at < reading->end);
	if (reading->at < reading->end && at[0] == '\r' && at[1] == '\n')
		reading->at++;
	reading->lines_read++;
	return at - *line;
}

static char
last_visible(const struct buf *text)
{
	for (size_t i = text->len; i > 0; i--)
		if (!isblank((unsigned char)text->data[i - 1]))
			return text->data[i - 1];
	return '\0';
}

/*
 * Appends a line without its indentation and its comment, and notes whether a list is open.
 * False for a no-break space outside quotes, which could be a blank or a part of a name.
 */
static bool
add_uncommented(struct buf *out, const char *line, size_t len, bool *in_list)
{
	char quote = '\0';

	for (size_t i = 0; i < len; i++) {
		char c = line[i];

		if (quote) {
			if (c == quote) {
				quote = '\0';
			} else if (c == '\\' && quote == '"' && i + 1 < len) {
				buf_add_char(out, c);
				c = line[++i];
			}
		} else if (c == '#' || c == ';') {
			if (i == 0 || isblank((unsigned char)line[i - 1]))
				break;
		} else if (c == '"' || c == '\'') {
			if (strchr("=:[,", last_visible(out)))
				quote = c;
		} else if (c == '[' || c == ']') {
			*in_list = c == '[' && (*in_list || last_visible(out) == '=');
		} else if (isblank((unsigned char)c) && out->len == 0) {
			continue;
		} else if (starts_with(line + i, NO_BREAK_SPACE)) {
			return false;
		}
		buf_add_char(out, c);
	}
	while (out->len > 0 && isblank((unsigned char)out->data[out->len - 1]))
		buf_truncate(out, out->len - 1);
	return true;
}

/* A statement is one line, or as many as a list in brackets takes. */
static bool
read_statement(struct reading *reading)
{
	bool in_list = false;

	buf_clear(&reading->statement);
	reading->line = reading->lines_read + 1;
	do {
		const char *line;
		size_t len = take_line(reading, &line);

		if (memchr(line, '\0', len))
			return fail(&reading->why,
			            "a NUL byte: save the file as UTF-8, not UTF-16");
		if (!add_uncommented(&reading->statement, line, len, &in_list))
			return fail(&reading->why, "a no-break space: use a plain one, or quotes");
	} while (in_list && reading->at < reading->end);
	if (utf8_valid_prefix(reading->statement.data, reading->statement.len) <
	    reading->statement.len)
		return fail(&reading->why, "this is not UTF-8: save the file as UTF-8");
	return !in_list || fail(&reading->why, "the list has no closing \"]\"");
}

static bool
visit_heading(struct reading *reading)
{
	const char *name = buf_string(&reading->statement) + 1;

	name += strspn(name, BLANKS);
	size_t len = strcspn(name, "]");
	if (strcmp(name + len, "]") != 0)
		return fail(&reading->why, "a section's heading must be [NAME], alone on its line");
	while (len > 0 && isblank((unsigned char)name[len - 1]))
		len--;
	replace_string(&reading->section, xstrndup(name, len));
	reading->entry.section = reading->section;
	reading->entry.key = reading->entry.value = NULL;
	return reading->visit(reading->context, &reading->entry, &reading->why);
}

static char *
next_assignment(char *out, int size, void *stream)
{
	struct reading *reading = stream;
	struct buf *statement = &reading->statement;

	while (reading->at < reading->end && read_statement(reading)) {
		if (statement->len > 0 && statement->data[0] != '[') {
			snprintf(out, size, "%s", buf_string(statement));
			return out;
		}
		if (statement->len > 0 && !visit_heading(reading))
			break;
	}
	return NULL;
}

static int
visit_key(void *stream, const char *section UNUSED, const char *name, const char *value)
{
	struct reading *reading = stream;
	char *key = xstrdup(name);

	for (char *c = key; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	strlist_adopt(&reading->seen, xasprintf("%s]%s", reading->entry.section, key));
	reading->entry.key = key;
	reading->entry.value = value;

	bool ok = true;
	for (size_t i = 0, last = reading->seen.count - 1; ok && i < last; i++)
		if (strcmp(reading->seen.items[i], reading->seen.items[last]) == 0)
			ok = fail(&reading->why, "%s is set twice", key);
	ok = ok && reading->visit(reading->context, &reading->entry, &reading->why);
	free(key);
	return ok;
}

bool
ini_file_read(const char *path, ini_visitor *visit, void *context, struct buf *why)
{
	struct reading reading = {{path, .section = ""}, visit, .context = context};
	struct buf text = {0};

	if (!file_read(path, INI_MAX_BYTES, &text)) {
		buf_free(&text);
		return errno == EFBIG
		           ? fail(why, "%s: over the limit of %zu bytes", path, INI_MAX_BYTES)
		           : fail(why, "cannot read %s: %m", path);
	}
	reading.at = buf_string(&text);
	reading.end = reading.at + text.len;
	if (starts_with(reading.at, BOM))
		reading.at += strlen(BOM);

	ini_allow_multiline = ini_allow_inline_comments = ini_use_stack = false;
	ini_stop_on_first_error = true;
	ini_initial_alloc = ini_max_line = (int)text.len + 8;
	if (ini_parse_stream(next_assignment, &reading, visit_key, &reading) != 0 &&
	    reading.why.len == 0)
		fail(&reading.why, "expected KEY = VALUE or [SECTION], not \"%.200s\"",
		     buf_string(&reading.statement));

	bool ok = reading.why.len == 0 ||
	          fail(why, "%s:%u: %s", path, reading.line, buf_string(&reading.why));
	buf_free(&text);
	buf_free(&reading.statement);
	buf_free(&reading.why);
	strlist_free(&reading.seen);
	free(reading.section);
	return ok;
}
