#include "client/source.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

#include "client/console.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "common/utf8.h"

#define UTF8_MARK "\xef\xbb\xbf"

/* PEP 263: a comment on the first line, or on the second if the first holds no code. */
#define CODING_PATTERN                                                                             \
	"^([ \t\f]*(#[^\r\n]*)?\r?\n)?[ \t\f]*#[^\r\n]*coding[:=][ \t]*([-_.a-zA-Z0-9]+)"
#define CODING_GROUP 3
#define CODING_SEARCH_BYTES KIB

static bool
begins_with(const struct buf *text, const char *mark)
{
	return text->len >= strlen(mark) && memcmp(text->data, mark, strlen(mark)) == 0;
}

static size_t
count_newlines(const char *text, size_t len)
{
	size_t count = 0;

	for (size_t i = 0; i < len; i++)
		count += text[i] == '\n';
	return count;
}

bool
source_check(const char *name, size_t line, const char *text, size_t len)
{
	size_t valid = utf8_valid_prefix(text, len);

	return valid == len ||
	       complain("%s:%zu: the byte 0x%02x is not UTF-8; save the text as UTF-8", name,
	                line + count_newlines(text, valid), (unsigned char)text[valid]);
}

/* For free(3). NULL if the text declares none. */
static char *
declared_encoding(struct buf *text)
{
	char *head = xstrndup(buf_string(text), CODING_SEARCH_BYTES), *name = NULL;
	regmatch_t groups[CODING_GROUP + 1], *found = &groups[CODING_GROUP];
	regex_t pattern;

	if (regcomp(&pattern, CODING_PATTERN, REG_EXTENDED) != 0)
		fatal("out of memory");
	if (regexec(&pattern, head, COUNT_OF(groups), groups, 0) == 0)
		name = xstrndup(head + found->rm_so, found->rm_eo - found->rm_so);
	regfree(&pattern);
	free(head);
	return name;
}

static bool
open_converter(const char *encoding, iconv_t *converter)
{
	*converter = iconv_open("UTF-8", encoding);
	return (intptr_t)*converter != -1;
}

/* Python has spellings that iconv lacks, such as latin-1, iso_8859_15 and utf-8-sig. */
static bool
find_converter(const char *encoding, iconv_t *converter)
{
	struct buf plain = {0};

	for (const char *c = encoding; *c; c++)
		if (isalnum((unsigned char)*c))
			buf_add_char(&plain, (char)tolower((unsigned char)*c));
	if (strncmp(buf_string(&plain), "utf8", strlen("utf8")) == 0)
		buf_truncate(&plain, strlen("utf8"));
	bool found = open_converter(encoding, converter) ||
	             (plain.len > 0 && open_converter(buf_string(&plain), converter));
	buf_free(&plain);
	return found;
}

static bool
convert(const char *name, const char *encoding, struct buf *text)
{
	char *rest = text->data, chunk[4 * KIB];
	struct buf converted = {0};
	iconv_t converter;
	bool ok = true;

	if (!find_converter(encoding, &converter))
		return complain("%s: the encoding \"%s\" is not known", name, encoding);
	for (size_t rest_len = text->len; ok && rest_len > 0;) {
		char *end = chunk;
		size_t room = sizeof(chunk);

		ok =
		    iconv(converter, &rest, &rest_len, &end, &room) != (size_t)-1 || errno == E2BIG;
		buf_add(&converted, chunk, end - chunk);
	}
	if (!ok)
		complain("%s:%zu: the text is not valid %s", name,
		         1 + count_newlines(converted.data, converted.len), encoding);
	iconv_close(converter);
	buf_free(text);
	*text = converted;
	return ok;
}

static bool
decode(const char *name, struct buf *text)
{
	if (begins_with(text, "\xff\xfe") || begins_with(text, "\xfe\xff"))
		return convert(name, "UTF-16", text);
	if (begins_with(text, UTF8_MARK)) {
		buf_consume(text, strlen(UTF8_MARK));
		return true;
	}
	char *encoding = declared_encoding(text);
	bool ok = !encoding || convert(name, encoding, text);

	free(encoding);
	return ok;
}

/* A lone CR ends a line only in a text that has no LF: elsewhere it may be inside a string. */
static void
unify_line_endings(struct buf *text)
{
	bool has_newline = memchr(buf_string(text), '\n', text->len);
	size_t kept = 0;

	for (size_t i = 0; i < text->len; i++) {
		bool is_return = text->data[i] == '\r';

		if (is_return && !has_newline)
			text->data[kept++] = '\n';
		else if (!is_return || text->data[i + 1] != '\n')
			text->data[kept++] = text->data[i];
	}
	buf_truncate(text, kept);
}

bool
source_read(const char *path, struct buf *text)
{
	bool is_input = strcmp(path, "-") == 0;
	const char *name = is_input ? "standard input" : path;

	if (!(is_input ? file_read_fd(STDIN_FILENO, MAX_SOURCE_BYTES, text)
	               : file_read(path, MAX_SOURCE_BYTES, text))) {
		if (errno == EFBIG)
			return complain("%s is over the limit of %zu bytes", name,
			                MAX_SOURCE_BYTES);
		return complain("cannot read %s: %m", name);
	}
	if (!decode(name, text))
		return false;
	unify_line_endings(text);
	return source_check(name, 1, text->data, text->len);
}
