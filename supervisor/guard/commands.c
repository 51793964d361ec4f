#include "supervisor/guard/commands.h"

#include <string.h>

#include "common/strlist.h"
#include "supervisor/guard/parser.h"
#include "supervisor/guard/rules.h"

/* The built-ins that can change the state of the shell. */
#define BUILT_INS "cd pushd popd eval command builtin time export declare typeset local readonly"

/* What a program does with its operands. */
enum role {
	RUNS_THEM,
	RUNS_THEM_WITH_INPUT, /* xargs */
	JOINS_THEM,           /* into code */
	IS_SHELL,
	SWITCHES_USER,
	SETS_TRAP,
	SETS_ALIASES,
	SETS_VARIABLES,
	CHANGES_FOLDER,
};

/* clang-format off */
static const struct program {
	const char *names;
	enum role role;
	const char *valued;      /* the letters of the options that take a value */
	const char *long_valued; /* the long options that do, without abbreviations */
	const char *inert;       /* the letters of the options that make it run nothing */
	char folder, code;       /* the option whose value is a folder, or code */
	unsigned leading;        /* the operands before the command */
} programs[] = {
	{"sudo", RUNS_THEM, "CDghpRrTtUu", "--user --group --host --prompt --chdir --role --type",
	 "elv", .folder = 'D'},
	{"doas", RUNS_THEM, .valued = "Cu"},
	{"env", RUNS_THEM, "CSu", "--chdir --split-string --unset", .folder = 'C', .code = 'S'},
	{"command", RUNS_THEM, .inert = "vV"},
	{"builtin busybox nohup setsid fakeroot", .role = RUNS_THEM},
	{"exec", RUNS_THEM, .valued = "a"},
	{"time", RUNS_THEM, "fo", .long_valued = "--format --output"},
	{"timeout", RUNS_THEM, "ks", "--kill-after --signal", .leading = 1},
	{"nice", RUNS_THEM, "n", .long_valued = "--adjustment"},
	{"ionice", RUNS_THEM, "cn", .long_valued = "--class --classdata"},
	{"stdbuf", RUNS_THEM, "eio", .long_valued = "--error --input --output"},
	{"taskset chrt", RUNS_THEM, .leading = 1},
	{"flock", RUNS_THEM, "cEw", "--command --timeout --wait", .code = 'c', .leading = 1},
	{"xargs", RUNS_THEM_WITH_INPUT, "adEILnPs",
	 .long_valued = "--arg-file --delimiter --max-args --max-chars --max-procs"},
	{"eval", .role = JOINS_THEM},
	{"watch", JOINS_THEM, "n", .long_valued = "--interval"},
	{"sh bash dash ash ksh zsh", IS_SHELL, "oO", .long_valued = "--rcfile --init-file"},
	{"su runuser", SWITCHES_USER, "cgGsu", "--command --group --shell --user", .code = 'c'},
	{"trap", .role = SETS_TRAP},
	{"alias", .role = SETS_ALIASES},
	{"export declare typeset local readonly", .role = SETS_VARIABLES},
	{"cd pushd popd", .role = CHANGES_FOLDER},
};
/* clang-format on */

struct invocation {
	struct scan *scan;
	const struct program *program;
	const char *name;
	struct words arguments, feeder;
	bool is_inert, has_c, has_s;
};

static bool dispatch(struct scan *scan, struct words words, struct words feeder);

static bool
has_letter(const char *letters, char letter)
{
	return letters && strchr(letters, letter);
}

static void
take_value(struct invocation *call, char letter, const char *value)
{
	if (!value || !letter)
		return;
	if (letter == call->program->folder)
		call->scan->shell.folder = scan_resolve(call->scan, value);
	if (letter == call->program->code)
		parse_word(call->scan, value);
}

static void
take_long_option(struct invocation *call, const char *option)
{
	const struct program *program = call->program;
	const char *equals = strchr(option, '='), *value = equals ? equals + 1 : NULL;

	if (!value && program->long_valued && word_is_among(option, program->long_valued))
		value = words_next(&call->arguments);
	if (word_is_long_option(option, "chdir"))
		take_value(call, program->folder, value);
	if (word_is_long_option(option, "command") || word_is_long_option(option, "split-string"))
		take_value(call, program->code, value);
}

static void
take_letters(struct invocation *call, const char *letters)
{
	for (const char *at = letters; *at; at++) {
		call->is_inert |= has_letter(call->program->inert, *at);
		call->has_c |= *at == 'c';
		call->has_s |= *at == 's';
		if (!has_letter(call->program->valued, *at))
			continue;
		/* A shell's value is always the next word. */
		if (at[1] && call->program->role != IS_SHELL) {
			take_value(call, *at, at + 1);
			return;
		}
		take_value(call, *at, words_next(&call->arguments));
	}
}

/* Consumes the options, up to the first operand. */
static void
take_options(struct invocation *call)
{
	for (const char *word; (word = words_peek(&call->arguments));) {
		if (*word != '-' && !(*word == '+' && call->program->role == IS_SHELL))
			return;
		words_next(&call->arguments);
		if (strcmp(word, "--") == 0)
			return;
		if (word[1] == '-')
			take_long_option(call, word);
		else
			take_letters(call, word + 1);
	}
}

static bool
run_operands(struct invocation *call)
{
	const char *word;

	for (unsigned i = 0; i < call->program->leading; i++) {
		words_next(&call->arguments);
		take_options(call);
	}
	while ((word = words_peek(&call->arguments)) && strchr(word, '='))
		words_next(&call->arguments);
	return !call->is_inert && dispatch(call->scan, call->arguments, call->feeder);
}

/* The words that a command prints, if its source text shows them. */
static struct words
printed_by(struct words command)
{
	const char *name = words_next(&command), *word;

	if (!name || !word_is_among(basename(name), "echo printf"))
		return (struct words){0};
	while ((word = words_peek(&command)) && (*word == '-' || *word == '%'))
		words_next(&command);
	return command;
}

static void
add_words(struct buf *out, struct words words)
{
	if (words_peek(&words))
		buf_add(out, words.at, words.end - words.at);
}

static void
run_with_input(struct invocation *call)
{
	const char *name = words_peek(&call->arguments);
	struct buf words = {0};

	if (!name)
		return;
	if (strcmp(basename(name), "rm") == 0)
		rules_check_removal_of_output(call->scan, call->feeder);
	add_words(&words, call->arguments);
	add_words(&words, printed_by(call->feeder));
	if (scan_spend(call->scan, words.len))
		dispatch(call->scan, words_of(&words), (struct words){0});
	buf_free(&words);
}

/* With `has_escapes`, \n is a newline, as for printf. */
static void
run_joined(struct scan *scan, struct words words, bool has_escapes)
{
	struct buf code = {0};

	for (const char *word; (word = words_next(&words));) {
		word_add_plain(&code, word);
		buf_add_char(&code, ' ');
	}
	for (size_t i = 1; has_escapes && i < code.len; i++) {
		if (code.data[i - 1] == '\\' && code.data[i] == 'n') {
			code.data[i - 1] = ' ';
			code.data[i] = '\n';
		}
	}
	parse_text(scan, code.data, code.len);
	buf_free(&code);
}

static bool
run_shell(struct invocation *call)
{
	const char *operand = words_peek(&call->arguments);

	if (call->has_c && operand)
		parse_word(call->scan, operand);
	if (call->has_c || (operand && !call->has_s))
		return false;
	run_joined(call->scan, printed_by(call->feeder), true);
	return true;
}

static void
change_folder(struct invocation *call, bool has_options)
{
	struct shell_state *shell = &call->scan->shell;
	const char *path = words_peek(&call->arguments);

	if (!path && !has_options && strcmp(call->name, "cd") == 0 && !shell->home_is_changed)
		path = HOME_FOLDER;
	shell->folder = scan_resolve(call->scan, path ? path : "");
}

static void
take_definitions(struct invocation *call)
{
	for (const char *word; (word = words_next(&call->arguments));) {
		const char *equals = strchr(word, '=');

		if (call->program->role == SETS_VARIABLES)
			call->scan->shell.home_is_changed |= starts_with(word, "HOME=");
		else if (equals)
			parse_word(call->scan, equals + 1);
	}
}

static bool
follow(struct invocation *call)
{
	bool has_arguments = words_peek(&call->arguments);

	take_options(call);
	switch (call->program->role) {
	case RUNS_THEM:
		return run_operands(call);
	case IS_SHELL:
		return run_shell(call);
	case RUNS_THEM_WITH_INPUT:
		run_with_input(call);
		break;
	case JOINS_THEM:
		run_joined(call->scan, call->arguments, false);
		break;
	case SWITCHES_USER:
		while (words_next(&call->arguments))
			take_options(call);
		return !call->has_c;
	case SETS_TRAP:
		parse_word(call->scan, words_peek(&call->arguments) ?: "");
		break;
	case SETS_ALIASES:
	case SETS_VARIABLES:
		take_definitions(call);
		break;
	case CHANGES_FOLDER:
		change_folder(call, has_arguments);
		break;
	}
	return false;
}

static const struct program *
find_program(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(programs); i++)
		if (word_is_among(name, programs[i].names))
			return &programs[i];
	return NULL;
}

static bool
dispatch(struct scan *scan, struct words words, struct words feeder)
{
	const char *path = words_next(&words);
	struct shell_state before = scan->shell;
	bool runs_input = false;

	if (!path || !scan_enter(scan))
		return false;
	const char *name = basename(path);
	const struct program *program = find_program(name);

	if (program)
		runs_input =
		    follow(&(struct invocation){scan, program, name, words, .feeder = feeder});
	else
		rules_check(scan, name, words);
	if (program && !word_is_among(name, BUILT_INS))
		scan->shell = before;
	scan_leave(scan);
	return runs_input;
}

bool
commands_check(struct scan *scan, struct words words, struct words feeder)
{
	const char *path = words_peek(&words);
	struct buf expanded = {0};

	if (!path)
		return false;
	if (!strchr(path, '{') && !find_program(basename(path)) && !rules_cover(basename(path)))
		return false;
	if (!memchr(words.at, '{', words.end - words.at))
		return dispatch(scan, words, feeder);
	if (!words_expand_braces(words, &expanded, &scan->budget))
		scan_refuse_as_intricate(scan);

	bool runs_input = dispatch(scan, words_of(&expanded), feeder);
	buf_free(&expanded);
	return runs_input;
}
