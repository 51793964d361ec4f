#include "supervisor/guard/lexer.h"

#include <ctype.h>
#include <string.h>

#include "common/alloc.h"
#include "supervisor/guard/parser.h"
#include "supervisor/guard/quoting.h"
#include "supervisor/guard/words.h"

/* clang-format off */
/* An operator comes before its prefixes, so the longest match wins. */
static const struct {
	const char *text;
	enum token token;
} operators[] = {
	{"\n", TOKEN_NEWLINE}, {"(", TOKEN_OPEN}, {")", TOKEN_CLOSE},
	{";;&", TOKEN_END_OF_BRANCH}, {";;", TOKEN_END_OF_BRANCH}, {";&", TOKEN_END_OF_BRANCH},
	{";", TOKEN_SEMICOLON},
	{"||", TOKEN_AND_OR}, {"|&", TOKEN_PIPE}, {"|", TOKEN_PIPE},
	{"&&", TOKEN_AND_OR}, {"&>>", TOKEN_WRITE}, {"&>", TOKEN_WRITE}, {"&", TOKEN_BACKGROUND},
	{">>", TOKEN_WRITE}, {">|", TOKEN_WRITE}, {">&", TOKEN_WRITE}, {">", TOKEN_WRITE},
	{"<<<", TOKEN_HERE_STRING}, {"<<", TOKEN_HERE_DOCUMENT}, {"<>", TOKEN_WRITE},
	{"<&", TOKEN_READ}, {"<", TOKEN_READ},
};
/* clang-format on */

static void
skip_blanks(struct lexer *lexer)
{
	while (lexer_take(lexer, " ") || lexer_take(lexer, "\t") || lexer_take(lexer, "\\\n"))
		continue;
}

static const char *
end_of_line(const struct lexer *lexer)
{
	return memchr(lexer->at, '\n', lexer->end - lexer->at) ?: lexer->end;
}

bool
lexer_take_close(struct lexer *lexer)
{
	skip_blanks(lexer);
	return lexer_take(lexer, ")");
}

bool
lexer_skip_arithmetic(struct lexer *lexer)
{
	struct lexer inner = {lexer->scan, lexer->at, lexer->end, .is_derived = lexer->is_derived};

	if (!lexer_take(&inner, "(("))
		return false;
	const char *start = inner.at;
	for (size_t open = 1; open > 0 && inner.at < inner.end; inner.at++)
		open += (*inner.at == '(') - (*inner.at == ')');
	if (!scan_spend(lexer->scan, inner.at - start) || !lexer_take(&inner, ")"))
		return false;
	lexer->at = inner.end = inner.at;
	inner.at = start;
	quoting_read_expanded(&inner, NULL);
	lexer_free(&inner);
	return true;
}

/* The elements of an array, or the alternatives of an extended pattern: no commands. */
static void
skip_list(struct lexer *lexer)
{
	struct buf word = {0};
	enum token token;

	if (!scan_enter(lexer->scan))
		return;
	while ((token = lexer_next(lexer, &word)) != TOKEN_END && token != TOKEN_CLOSE)
		continue;
	scan_leave(lexer->scan);
	buf_free(&word);
}

static bool
starts_process_substitution(const struct lexer *lexer)
{
	char c = lexer_peek(lexer, 0);

	return (c == '<' || c == '>') && lexer_peek(lexer, 1) == '(';
}

static void
read_word(struct lexer *lexer, struct buf *word)
{
	const char *start = lexer->at;

	while (lexer_has_more(lexer)) {
		char c = *lexer->at;

		if (starts_process_substitution(lexer)) {
			lexer->at += 2;
			parse_substitution(lexer);
			buf_add_char(word, MARK_UNKNOWN);
		} else if (c == '(' && lexer->at > start && strchr("=?*+@", lexer->at[-1])) {
			lexer->at++;
			skip_list(lexer);
			buf_add_char(word, MARK_UNKNOWN);
		} else if (quoting_ends_word(c)) {
			break;
		} else {
			quoting_read_part(lexer, word, lexer->at == start);
		}
	}
}

static void
expect_document(struct lexer *lexer, struct buf *word)
{
	struct here_document document = {.strips_tabs = lexer_take(lexer, "-")};
	struct buf delimiter = {0};

	skip_blanks(lexer);
	const char *at = lexer->at;
	read_word(lexer, word);
	/* A delimiter is not expanded, so it is taken from the source. */
	for (; at < lexer->at; at++) {
		if (*at == '\'' || *at == '"' || *at == '\\')
			document.is_literal = true;
		else
			buf_add_char(&delimiter, *at);
	}
	document.delimiter = buf_take(&delimiter);
	if (lexer->document_count == lexer->document_capacity) {
		lexer->document_capacity = 2 * lexer->document_capacity + 1;
		lexer->documents =
		    xreallocarray(lexer->documents, lexer->document_capacity, sizeof(document));
	}
	lexer->documents[lexer->document_count++] = document;
}

/* Passes over a body and its delimiter, and returns where the body ends. */
static const char *
skip_body(struct lexer *lexer, const struct here_document *document)
{
	while (lexer->at < lexer->end) {
		const char *line = lexer->at;

		while (document->strips_tabs && lexer_take(lexer, "\t"))
			continue;
		if (lexer_take(lexer, document->delimiter) &&
		    (lexer->at == lexer->end || lexer_take(lexer, "\n") ||
		     (*lexer->at == ')' && lexer->scan->depth > 1)))
			return line;
		lexer->at = end_of_line(lexer);
		lexer_take(lexer, "\n");
	}
	return lexer->end;
}

static void
read_document(struct lexer *lexer, const struct here_document *document)
{
	struct lexer body = {lexer->scan, lexer->at, .is_derived = lexer->is_derived};
	struct buf text = {0};

	body.end = skip_body(lexer, document);
	if (document->is_literal && !document->is_code)
		return;
	if (!scan_spend(lexer->scan, body.end - body.at))
		return;
	if (document->is_literal)
		parse_script(&body);
	else
		quoting_read_expanded(&body, document->is_code ? &text : NULL);
	if (text.len > 0)
		parse_word(lexer->scan, buf_string(&text));
	lexer_free(&body);
	buf_free(&text);
}

static void
forget_documents(struct lexer *lexer)
{
	while (lexer->document_count > 0)
		free(lexer->documents[--lexer->document_count].delimiter);
}

void
lexer_read_documents(struct lexer *lexer)
{
	for (size_t i = 0; i < lexer->document_count; i++)
		read_document(lexer, &lexer->documents[i]);
	forget_documents(lexer);
}

/* The descriptor number in 2>file is part of the redirection. */
static void
skip_descriptor(struct lexer *lexer)
{
	size_t len = 0;

	while (isdigit((unsigned char)lexer_peek(lexer, len)))
		len++;
	if (lexer_peek(lexer, len) == '<' || lexer_peek(lexer, len) == '>')
		lexer->at += len;
}

static enum token
read_operator(struct lexer *lexer)
{
	if (!quoting_ends_word(*lexer->at) || starts_process_substitution(lexer))
		return TOKEN_WORD;
	if (lexer_skip_arithmetic(lexer))
		return TOKEN_ARITHMETIC;
	for (size_t i = 0; i < COUNT_OF(operators); i++)
		if (lexer_take(lexer, operators[i].text))
			return operators[i].token;
	return TOKEN_WORD;
}

enum token
lexer_next(struct lexer *lexer, struct buf *word)
{
	buf_truncate(word, 0);
	skip_blanks(lexer);
	if (lexer_peek(lexer, 0) == '#')
		lexer->at = end_of_line(lexer);
	if (!lexer_has_more(lexer))
		return TOKEN_END;

	const char *start = lexer->at;
	skip_descriptor(lexer);
	enum token token = read_operator(lexer);

	if (token == TOKEN_HERE_DOCUMENT) {
		expect_document(lexer, word);
	} else if (token == TOKEN_WORD || token >= TOKEN_READ) {
		skip_blanks(lexer);
		read_word(lexer, word);
	}
	lexer->start = start;
	return token;
}

void
lexer_free(struct lexer *lexer)
{
	forget_documents(lexer);
	free(lexer->documents);
}
