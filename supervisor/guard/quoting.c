#include "supervisor/guard/quoting.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "supervisor/guard/parser.h"
#include "supervisor/guard/words.h"

static void read_dollar(struct lexer *lexer, struct buf *word, bool in_quotes);

static void
add(struct buf *word, const char *text)
{
	if (word)
		buf_add_string(word, text);
}

static void
add_unknown(struct buf *word)
{
	add(word, (char[]){MARK_UNKNOWN, '\0'});
}

/* The shell drops a NUL, and the cell's own text must not pass for a mark. */
static void
add_bare(const struct lexer *lexer, struct buf *word, char c)
{
	if (c == MARK_USER && !lexer->is_derived)
		add_unknown(word);
	else if (word && c)
		buf_add_char(word, c);
}

static void
add_quoted(const struct lexer *lexer, struct buf *word, char c)
{
	if (c == '\\' || c == '*' || c == '?' || c == '[' || c == '{' || c == ',' || c == '}')
		add(word, "\\");
	add_bare(lexer, word, c);
}

static bool
is_name_character(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/* After a backslash, which quotes only these characters. */
static void
read_escape(struct lexer *lexer, struct buf *word, const char *quotable)
{
	char c = lexer_peek(lexer, 0);

	if (c && strchr(quotable, c))
		add_quoted(lexer, word, *lexer->at++);
	else if (!lexer_take(lexer, "\n"))
		add_quoted(lexer, word, '\\');
}

static void
read_backquotes(struct lexer *lexer, struct buf *word, bool in_quotes)
{
	struct buf code = {0};

	if (lexer_take(lexer, "pwd`")) {
		add(word, ".");
		return;
	}
	while (lexer->at < lexer->end && !lexer_take(lexer, "`")) {
		if (lexer_take(lexer, "\\"))
			read_escape(lexer, &code, in_quotes ? "$`\\\"" : "$`\\");
		else
			add_quoted(lexer, &code, *lexer->at++);
	}
	parse_word(lexer->scan, buf_string(&code));
	add_unknown(word);
	buf_free(&code);
}

static void
read_expanding(struct lexer *lexer, struct buf *word, bool in_quotes)
{
	while (lexer_has_more(lexer)) {
		char c = *lexer->at++;

		if (c == '"' && in_quotes)
			return;
		if (c == '\\')
			read_escape(lexer, word, in_quotes ? "$`\\\"" : "$`\\");
		else if (c == '$')
			read_dollar(lexer, word, true);
		else if (c == '`')
			read_backquotes(lexer, word, in_quotes);
		else
			add_quoted(lexer, word, c);
	}
}

void
quoting_read_expanded(struct lexer *lexer, struct buf *word)
{
	if (!scan_enter(lexer->scan))
		return;
	read_expanding(lexer, word, false);
	scan_leave(lexer->scan);
}

static unsigned long
read_number(struct lexer *lexer, int base, size_t most_digits)
{
	char digits[sizeof("ffffffff")] = "", *end;

	for (size_t i = 0; i < most_digits && isxdigit((unsigned char)lexer_peek(lexer, i)); i++)
		digits[i] = lexer->at[i];
	unsigned long value = strtoul(digits, &end, base);
	lexer->at += end - digits;
	return value;
}

/* After a backslash in $'...'. Only ASCII can matter. */
static char
read_c_escape(struct lexer *lexer)
{
	static const char letters[] = "abefnrtv\\'\"?", meanings[] = "\a\b\033\f\n\r\t\v\\'\"?";
	char c = lexer_peek(lexer, 0);
	const char *letter = c ? strchr(letters, c) : NULL;
	unsigned long value = '\\';

	if (letter) {
		lexer->at++;
		return meanings[letter - letters];
	}
	if (c >= '0' && c <= '7')
		value = read_number(lexer, 8, 3);
	else if (lexer_take(lexer, "x"))
		value = read_number(lexer, 16, 2);
	else if (lexer_take(lexer, "u"))
		value = read_number(lexer, 16, 4);
	else if (lexer_take(lexer, "U"))
		value = read_number(lexer, 16, 8);
	return (char)(value < 0x80 ? value : MARK_UNKNOWN);
}

static void
read_single_quotes(struct lexer *lexer, struct buf *word, bool has_escapes)
{
	while (lexer->at < lexer->end && !lexer_take(lexer, "'")) {
		if (has_escapes && lexer_take(lexer, "\\"))
			add_quoted(lexer, word, read_c_escape(lexer));
		else
			add_quoted(lexer, word, *lexer->at++);
	}
}

static void
add_home(const struct lexer *lexer, struct buf *word)
{
	if (lexer->scan->shell.home_is_changed)
		add_unknown(word);
	else
		add(word, HOME_FOLDER);
}

static void
add_variable(const struct lexer *lexer, struct buf *word, const char *start, size_t len)
{
	char name[sizeof("LOGNAME")] = "";

	if (len < sizeof(name))
		memcpy(name, start, len);
	if (strcmp(name, "HOME") == 0)
		add_home(lexer, word);
	else if (strcmp(name, "PWD") == 0)
		add(word, ".");
	else if (word_is_among(name, "USER LOGNAME"))
		add(word, (char[]){MARK_USER, '\0'});
	else
		add_unknown(word);
}

static size_t
skip_name(struct lexer *lexer)
{
	const char *start = lexer->at;

	while (is_name_character(lexer_peek(lexer, 0)))
		lexer->at++;
	return lexer->at - start;
}

static void
skip_to(struct lexer *lexer, const char *closer)
{
	if (!scan_enter(lexer->scan))
		return;
	while (lexer_has_more(lexer) && !lexer_take(lexer, closer))
		quoting_read_part(lexer, NULL, false);
	scan_leave(lexer->scan);
}

/* After "${". */
static void
read_parameter(struct lexer *lexer, struct buf *word)
{
	const char *name = lexer->at;
	size_t len = skip_name(lexer);
	char operation = lexer_peek(lexer, lexer_peek(lexer, 0) == ':');

	if (lexer_take(lexer, "}") || lexer_take(lexer, "%/}")) {
		add_variable(lexer, word, name, len);
		return;
	}
	/* These three leave the value of a variable that is set. */
	if (operation == '-' || operation == '?' || operation == '=')
		add_variable(lexer, word, name, len);
	else
		add_unknown(word);
	skip_to(lexer, "}");
}

static void
read_dollar(struct lexer *lexer, struct buf *word, bool in_quotes)
{
	const char *name = lexer->at;
	char c = lexer_peek(lexer, 0);

	if (is_name_character(c)) {
		add_variable(lexer, word, name, skip_name(lexer));
	} else if (lexer_take(lexer, "{")) {
		read_parameter(lexer, word);
	} else if (lexer_take(lexer, "(pwd)")) {
		add(word, ".");
	} else if (c == '(') {
		if (!lexer_skip_arithmetic(lexer) && lexer_take(lexer, "("))
			parse_substitution(lexer);
		add_unknown(word);
	} else if (lexer_take(lexer, "[")) {
		skip_to(lexer, "]");
		add_unknown(word);
	} else if (c && strchr("@*#?-$!", c)) {
		lexer->at++;
		add_unknown(word);
	} else if (!in_quotes && lexer_take(lexer, "'")) {
		read_single_quotes(lexer, word, true);
	} else if (in_quotes || c != '"') {
		add(word, "$");
	}
}

/* After a tilde that starts a word or an item of a brace list. */
static void
read_tilde(struct lexer *lexer, struct buf *word)
{
	const char *name = lexer->at;
	size_t len = skip_name(lexer);
	char next = lexer_peek(lexer, 0);

	if (next && !strchr("/,}", next) && !quoting_ends_word(next)) {
		lexer->at = name;
		add(word, "~");
	} else if (len == 0) {
		add_home(lexer, word);
	} else if (isdigit((unsigned char)*name)) {
		add_unknown(word);
	} else {
		add(word, HOME_FOLDER);
	}
}

void
quoting_read_part(struct lexer *lexer, struct buf *word, bool is_first)
{
	char c = *lexer->at++;

	if (c == '\'')
		read_single_quotes(lexer, word, false);
	else if (c == '"')
		read_expanding(lexer, word, true);
	else if (c == '`')
		read_backquotes(lexer, word, false);
	else if (c == '$')
		read_dollar(lexer, word, false);
	else if (c == '~' && (is_first || lexer->at[-2] == '{' || lexer->at[-2] == ','))
		read_tilde(lexer, word);
	else if (c != '\\')
		add_bare(lexer, word, c);
	else if (lexer->at < lexer->end && !lexer_take(lexer, "\n"))
		add_quoted(lexer, word, *lexer->at++);
}
