#include "supervisor/guard/parser.h"

#include <ctype.h>
#include <string.h>

#include "common/alloc.h"
#include "common/strlist.h"
#include "supervisor/guard/commands.h"

/* What ends a list of commands. */
enum closer {
	BY_END,
	BY_PARENTHESIS,
	BY_BRACE,
	BY_BRANCH,
	BY_ESAC
};

/* A fork bomb is a function that, on no condition, calls itself twice without waiting. */
struct function {
	char *name;
	unsigned calls;
	bool forks, has_condition;
};

struct list {
	struct lexer *lexer;
	struct function *function; /* the enclosing function, or NULL */
	char *defined;             /* the name of a function whose body comes next */
	struct buf word;

	/* The simple command so far. */
	const char *start;
	struct buf words, here_string;
	size_t count, documents;
	bool sets_home;

	/* The command that is piped into the current command. */
	struct buf feeder;
	size_t feeder_documents;
};

static enum closer parse_list(struct lexer *lexer, struct function *function, enum closer closer);

static bool
is_assignment(const char *word)
{
	const char *at = word;

	while (isalnum((unsigned char)*at) || *at == '_')
		at++;
	return at > word &&
	       (*at == '=' || starts_with(at, "+=") || (*at == '[' && strchr(at, '=')));
}

/* The last token, if it is a word without quotes, and so may be a reserved word. */
static bool
is_reserved(struct list *list, const char *among)
{
	return (size_t)(list->lexer->at - list->lexer->start) == list->word.len &&
	       word_is_among(buf_string(&list->word), among);
}

static void
point_at(const struct lexer *lexer, const char *start)
{
	if (!lexer->is_derived)
		lexer->scan->command = start;
}

static void
note_condition(struct list *list)
{
	if (list->function)
		list->function->has_condition = true;
}

static void
watch_function(struct list *list, enum token ending)
{
	struct function *function = list->function;

	if (!function || function->has_condition)
		return;
	function->calls += list->count > 0 && strcmp(list->words.data, function->name) == 0;
	function->forks |= ending == TOKEN_PIPE || ending == TOKEN_BACKGROUND;
	if (function->calls > 1 && function->forks)
		scan_refuse(list->lexer->scan, "the function is a fork bomb");
}

/* A shell runs its standard input: the command's own, or that of a `cat` before it. */
static void
check_input(struct list *list)
{
	struct lexer *lexer = list->lexer;
	bool after_cat = list->feeder.len > 0 && strcmp(list->feeder.data, "cat") == 0;
	size_t count = list->documents + (after_cat ? list->feeder_documents : 0);

	for (size_t i = 1; i <= MIN(count, lexer->document_count); i++)
		lexer->documents[lexer->document_count - i].is_code = true;
	if (list->here_string.len > 0)
		parse_word(lexer->scan, buf_string(&list->here_string));
}

static void
forget_command(struct list *list)
{
	buf_truncate(&list->words, 0);
	buf_truncate(&list->here_string, 0);
	list->count = list->documents = 0;
	list->sets_home = false;
}

static void
end_command(struct list *list, enum token ending)
{
	struct scan *scan = list->lexer->scan;

	if (list->count > 0) {
		point_at(list->lexer, list->start);
		if (commands_check(scan, words_of(&list->words), words_of(&list->feeder)))
			check_input(list);
	} else if (list->sets_home) {
		scan->shell.home_is_changed = true;
	}
	watch_function(list, ending);
	if (ending == TOKEN_PIPE) {
		struct buf spare = list->feeder;

		list->feeder = list->words;
		list->feeder_documents = list->documents;
		list->words = spare;
	} else if (list->count > 0 || ending != TOKEN_NEWLINE) {
		buf_truncate(&list->feeder, 0);
	}
	forget_command(list);
}

static void
parse_group(struct list *list, enum closer closer)
{
	struct scan *scan = list->lexer->scan;
	struct shell_state before = scan->shell;
	struct function defined = {.name = list->defined};

	list->defined = NULL;
	parse_list(list->lexer, defined.name ? &defined : list->function, closer);
	if (defined.name || closer == BY_PARENTHESIS)
		scan->shell = before;
	free(defined.name);
}

/* Returns whether a branch follows. */
static bool
skip_patterns(struct list *list)
{
	enum token token;

	while ((token = lexer_next(list->lexer, &list->word)) == TOKEN_NEWLINE)
		continue;
	if (token == TOKEN_WORD && is_reserved(list, "esac"))
		return false;
	for (size_t open = 1; token != TOKEN_END;) {
		if (token == TOKEN_CLOSE && --open == 0)
			return true;
		token = lexer_next(list->lexer, &list->word);
		open += token == TOKEN_OPEN;
	}
	return false;
}

static void
parse_case(struct list *list)
{
	struct scan *scan = list->lexer->scan;
	struct place folder = scan->shell.folder;

	lexer_next(list->lexer, &list->word);
	while (lexer_next(list->lexer, &list->word) == TOKEN_NEWLINE)
		continue;
	if (!is_reserved(list, "in"))
		return;
	while (skip_patterns(list)) {
		scan->shell.folder = folder;
		if (parse_list(list->lexer, list->function, BY_BRANCH) != BY_BRANCH)
			break;
	}
}

/* Between [[ and ]], operators are not the shell's. */
static void
skip_test(struct list *list)
{
	enum token token;

	while ((token = lexer_next(list->lexer, &list->word)) != TOKEN_END &&
	       token != TOKEN_SEMICOLON && !(token == TOKEN_WORD && is_reserved(list, "]]")))
		continue;
}

/* Returns whether the word was reserved. */
static bool
parse_reserved(struct list *list)
{
	if (is_reserved(list, "if while until for select case"))
		note_condition(list);
	if (is_reserved(list, "{")) {
		parse_group(list, BY_BRACE);
	} else if (is_reserved(list, "case")) {
		parse_case(list);
	} else if (is_reserved(list, "[[")) {
		skip_test(list);
	} else if (is_reserved(list, "function")) {
		lexer_next(list->lexer, &list->word);
		replace_string(&list->defined, xstrdup(buf_string(&list->word)));
	} else {
		return is_reserved(list, "! if then elif else fi while until do done coproc");
	}
	return true;
}

static void
take_word(struct list *list)
{
	bool after_time = list->count == 1 && strcmp(list->words.data, "time") == 0;

	if ((list->count == 0 || after_time) && parse_reserved(list)) {
		forget_command(list);
		return;
	}
	const char *word = buf_string(&list->word);

	if (list->count == 0) {
		replace_string(&list->defined, NULL);
		list->start = list->lexer->start;
		list->sets_home |= starts_with(word, "HOME=");
		if (is_assignment(word))
			return;
	}
	buf_add(&list->words, word, list->word.len + 1);
	list->count++;
}

static void
take_open(struct list *list)
{
	if (!lexer_take_close(list->lexer)) {
		end_command(list, TOKEN_OPEN);
		parse_group(list, BY_PARENTHESIS);
	} else if (list->count > 0) {
		replace_string(&list->defined, xstrdup(list->words.data));
		forget_command(list);
	}
}

static void
take_redirection(struct list *list, enum token token)
{
	struct scan *scan = list->lexer->scan;

	if (token == TOKEN_HERE_DOCUMENT) {
		list->documents++;
	} else if (token == TOKEN_HERE_STRING) {
		buf_truncate(&list->here_string, 0);
		buf_add(&list->here_string, list->word.data, list->word.len);
	} else if (token == TOKEN_WRITE &&
	           place_is_disk(scan_resolve(scan, buf_string(&list->word)))) {
		point_at(list->lexer, list->lexer->start);
		scan_refuse(scan, "the redirection would overwrite a disk");
	}
}

static enum closer
read_commands(struct list *list, enum closer closer)
{
	for (;;) {
		enum token token = lexer_next(list->lexer, &list->word);

		if (token == TOKEN_WORD) {
			if (list->count == 0 && closer == BY_BRACE && is_reserved(list, "}"))
				return BY_BRACE;
			if (list->count == 0 && closer == BY_BRANCH && is_reserved(list, "esac"))
				return BY_ESAC;
			take_word(list);
		} else if (token == TOKEN_OPEN) {
			take_open(list);
		} else if (token >= TOKEN_READ) {
			take_redirection(list, token);
		} else {
			end_command(list, token);
		}
		if (token == TOKEN_NEWLINE)
			lexer_read_documents(list->lexer);
		if (token == TOKEN_AND_OR)
			note_condition(list);
		if (token == TOKEN_END)
			return BY_END;
		if ((token == TOKEN_CLOSE && closer == BY_PARENTHESIS) ||
		    (token == TOKEN_END_OF_BRANCH && closer == BY_BRANCH))
			return closer;
	}
}

static enum closer
parse_list(struct lexer *lexer, struct function *function, enum closer closer)
{
	struct list list = {.lexer = lexer, .function = function};

	if (!scan_enter(lexer->scan))
		return BY_END;
	closer = read_commands(&list, closer);
	scan_leave(lexer->scan);
	free(list.defined);
	buf_free(&list.word);
	buf_free(&list.words);
	buf_free(&list.here_string);
	buf_free(&list.feeder);
	return closer;
}

static void
parse_apart(struct lexer *lexer, enum closer closer)
{
	struct shell_state before = lexer->scan->shell;

	parse_list(lexer, NULL, closer);
	lexer->scan->shell = before;
}

void
parse_script(struct lexer *lexer)
{
	parse_apart(lexer, BY_END);
}

/* Uses a new lexer, since a newline in the nested code starts no outer here-document. */
void
parse_substitution(struct lexer *lexer)
{
	struct lexer inner = {lexer->scan, lexer->at, lexer->end, .is_derived = lexer->is_derived};

	parse_apart(&inner, BY_PARENTHESIS);
	lexer->at = inner.at;
	lexer_free(&inner);
}

void
parse_text(struct scan *scan, const char *text, size_t len)
{
	if (len == 0 || !scan_spend(scan, len))
		return;
	struct lexer lexer = {scan, text, text + len, .is_derived = true};

	parse_list(&lexer, NULL, BY_END);
	lexer_free(&lexer);
}

void
parse_word(struct scan *scan, const char *word)
{
	struct shell_state before = scan->shell;
	struct buf text = {0};

	word_add_plain(&text, word);
	parse_text(scan, text.data, text.len);
	scan->shell = before;
	buf_free(&text);
}
