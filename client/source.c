#include "client/source.h"

#include <ctype.h>
#include <errno.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

#include "client/console.h"
#include "common/alloc.h"
#include "common/encoding.h"
#include "common/file.h"
#include "common/log.h"
#include "common/strlist.h"
#include "common/utf8.h"

/* PEP 263: a comment on the first line, or on the second if the first holds no code. */
#define CODING_PATTERN                                                                             \
	"^([ \t\f]*(#[^\r\n]*)?\r?\n)?[ \t\f]*#[^\r\n]*coding[:=][ \t]*([-_.a-zA-Z0-9]+)"
#define CODING_GROUP 3
#define CODING_SEARCH_BYTES KIB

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

/* Python has spellings that iconv lacks, such as latin-1, iso_8859_15 and utf-8-sig. */
static char *
plain_spelling(const char *encoding)
{
	struct buf plain = {0};

	for (const char *c = encoding; *c; c++)
		if (isalnum((unsigned char)*c))
			buf_add_char(&plain, (char)tolower((unsigned char)*c));
	if (starts_with(buf_string(&plain), "utf8"))
		buf_truncate(&plain, strlen("utf8"));
	return buf_take(&plain);
}

static bool
convert(const char *name, const char *encoding, struct buf *text)
{
	char *plain = plain_spelling(encoding);
	struct buf converted = {0};
	bool ok = encoding_to_utf8(encoding, text->data, text->len, &converted) ||
	          (errno == EINVAL && *plain &&
	           encoding_to_utf8(plain, text->data, text->len, &converted));

	if (!ok && errno == EILSEQ)
		complain("%s:%zu: the text is not valid %s", name,
		         1 + count_newlines(converted.data, converted.len), encoding);
	else if (!ok)
		complain("%s: the encoding \"%s\" is not known", name, encoding);
	free(plain);
	buf_free(text);
	*text = converted;
	return ok;
}

/* Leaves UTF-8 to source_check(), which names the faulty byte. */
static bool
decode(const char *name, struct buf *text, bool may_declare)
{
	size_t mark_len;
	const char *marked = encoding_of_mark(text->data, text->len, &mark_len);

	buf_consume(text, mark_len);
	if (marked)
		return strcmp(marked, "UTF-8") == 0 || convert(name, marked, text);

	char *declared = may_declare ? declared_encoding(text) : NULL;
	bool ok = !declared || convert(name, declared, text);

	free(declared);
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

static bool
read_decoded(const char *path, struct buf *text, bool may_declare)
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
	if (!decode(name, text, may_declare))
		return false;
	unify_line_endings(text);
	return source_check(name, 1, text->data, text->len);
}

bool
source_read(const char *path, struct buf *text)
{
	return read_decoded(path, text, true);
}

bool
source_read_text(const char *path, struct buf *text)
{
	return read_decoded(path, text, false);
}
