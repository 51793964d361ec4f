#include "worker/shell/words.h"

#include <ctype.h>
#include <string.h>

#include "common/buf.h"

#define BEFORE_COMMAND "\n;|&(`"
#define BETWEEN_WORDS BEFORE_COMMAND " \t)<>="

static bool
is_name_char(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

static bool
precedes_command(const char *word, size_t len)
{
	static const char *const words[] = {"!",    "{",     "if",    "then", "elif",    "else",
	                                    "do",   "while", "until", "time", "command", "exec",
	                                    "sudo", "type",  "which", "help"};

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (strlen(words[i]) == len && memcmp(words[i], word, len) == 0)
			return true;
	return false;
}

static void
narrow_to_variable(const char *text, struct word *word)
{
	size_t at = word->end;

	while (at > word->start && is_name_char(text[at - 1]))
		at--;
	size_t sign = at > 0 && text[at - 1] == '{' ? at - 1 : at;

	if (word->quote != '\'' && sign > 0 && text[sign - 1] == '$') {
		word->start = at;
		word->role = WORD_VARIABLE;
	}
}

struct word
words_find(const char *text, size_t cursor)
{
	struct word word = {.end = cursor, .role = WORD_COMMAND};
	size_t after_quote = 0;

	for (size_t at = 0; at < cursor; at++) {
		char c = text[at];

		if (c == '\\' && word.quote != '\'') {
			at++;
		} else if (word.quote) {
			word.quote = c == word.quote ? '\0' : word.quote;
		} else if (c == '"' || c == '\'') {
			word.quote = c;
			after_quote = at + 1;
		} else if (c == '#' && at == word.start) {
			at += strcspn(text + at, "\n") - 1;
		} else if (strchr(BETWEEN_WORDS, c)) {
			if (strchr(BEFORE_COMMAND, c))
				word.role = WORD_COMMAND;
			else if (!isblank((unsigned char)c) ||
			         (at > word.start &&
			          !precedes_command(text + word.start, at - word.start)))
				word.role = WORD_ARGUMENT;
			word.start = at + 1;
		}
	}
	if (word.quote)
		word.start = after_quote;
	narrow_to_variable(text, &word);
	return word;
}

static char *
unquote(const char *text, const struct word *word, size_t end)
{
	struct buf plain = {0};
	char quote = word->quote;

	for (size_t at = word->start; at < end; at++) {
		char c = text[at];

		if (c == '\\' && quote != '\'' && at + 1 < end)
			buf_add_char(&plain, text[++at]);
		else if (quote ? c == quote : c == '"' || c == '\'')
			quote = quote ? '\0' : c;
		else
			buf_add_char(&plain, c);
	}
	return buf_take(&plain);
}

char *
words_typed(const char *text, const struct word *word)
{
	return unquote(text, word, word->end);
}

char *
words_whole(const char *text, const struct word *word)
{
	size_t end = word->end;

	while (word->role == WORD_VARIABLE ? is_name_char(text[end])
	                                   : !strchr(BETWEEN_WORDS, text[end]))
		end++;
	return unquote(text, word, end);
}
