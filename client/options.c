#include "client/options.h"

#include <string.h>

#include "common/alloc.h"
#include "common/spelling.h"
#include "protocol/caps.h"
#include "protocol/requests.h"
#include "protocol/undo_cell.h"

#define HELP_COLUMN 30

enum value_kind {
	NO_VALUE,
	TEXT, /* any that is not empty */
	NAME,
	CHOICE,
	CHARS,
	STEPS,
	SECONDS
};

/* clang-format off */
static const struct flag_rule {
	const char *name;
	char letter;
	enum value_kind kind;
	const char *value; /* for a CHOICE, the choices */
	const char *help;
} rules[FLAGS] = {
	[FLAG_SOCKET] = {"--socket", 0, TEXT, "PATH", "use the supervisor that listens there"},
	[FLAG_HOME] = {"--home", 0, TEXT, "DIR", "use the supervisor whose home that is"},
	[FLAG_SESSION] = {"--session", 's', NAME, "NAME", "use a named session, which outlasts us"},
	[FLAG_KERNEL] = {"--kernel", 'k', NAME, "KERNEL", "the kernel of a new session"},
	[FLAG_PYTHON] = {"--python", 0, TEXT, "PATH", "the interpreter, or a virtual environment"},
	[FLAG_WORKSPACE] = {"--workspace", 0, TEXT, "DIR", "where cells work (the current folder)"},
	[FLAG_NETWORK] = {"--network", 0, CHOICE, "none|host", "the network that cells may use"},
	[FLAG_DOCUMENTS] = {"--documents", 0, TEXT, "GLOB", "show cells the documents that match"},
	[FLAG_SANDBOX] = {"--sandbox", 0, CHOICE, "auto|strict|off", "how cells are confined"},
	[FLAG_TIMEOUT] = {"--timeout", 0, SECONDS, "SECONDS", "for each cell; 0 for none"},
	[FLAG_DURABLE] = {"--durable", 0, NO_VALUE, "", "have the session outlast its supervisor"},
	[FLAG_MAX_OUTPUT] = {"--max-output", 0, CHARS, "CHARS", "the text in a tool's result (30000)"},
	[FLAG_PROTECT] = {"--protect", 0, NO_VALUE, "", "survive its crash, and allow undo"},
	[FLAG_NO_PROTECT] = {"--no-protect", 0, NO_VALUE, "", "make no copy before a cell"},
	[FLAG_UNDO_STEPS] = {"--undo-steps", 0, STEPS, "COUNT", "protect cells; undo so many (8)"},
	[FLAG_BACKGROUND] = {"--background", 0, NO_VALUE, "", "start it, and print the run's id"},
	[FLAG_JSON] = {"--json", 0, NO_VALUE, "", "print the supervisor's response"},
	[FLAG_TEXT] = {"--text", 0, NO_VALUE, "", "print one plain text, for a model or a log"},
	[FLAG_OUTPUT] = {"--output", 'o', TEXT, "FILE", "write the notebook there"},
	[FLAG_ALLOW_ERRORS] = {"--allow-errors", 0, NO_VALUE, "", "go on after a cell raises"},
	[FLAG_PARAMETER] = {"--parameter", 'p', TEXT, "NAME=VALUE", "set a notebook's parameter"},
	[FLAG_URI] = {"--uri", 0, TEXT, "URI", "a document's URI, or the start of a folder's"},
	[FLAG_TITLE] = {"--title", 0, TEXT, "TITLE", "a document's title (its first heading)"},
	[FLAG_KEEP] = {"--keep", 0, NO_VALUE, "", "checkpoint it, so that it can be resumed"},
	[FLAG_FILES] = {"--files", 0, NO_VALUE, "", "keep the workspace with the snapshot"},
	[FLAG_FROM] = {"--from", 0, TEXT, "ID", "fork that snapshot or checkpoint"},
	[FLAG_OVERWRITE] = {"--overwrite", 0, NO_VALUE, "", "let it replace files in your folder"},
	[FLAG_HELP] = {"--help", 'h', NO_VALUE, "", "show help, for a command or for all"},
	[FLAG_VERSION] = {"--version", 0, NO_VALUE, "", "show the version"},
};
/* clang-format on */

static bool
is_choice(const char *choices, const char *value)
{
	struct strlist list = {0};

	strlist_split(&list, choices, strlen(choices), '|');
	bool found = strlist_contains(&list, value);
	strlist_free(&list);
	return found;
}

static bool
is_seconds(const char *value)
{
	char *end;
	double seconds = strtod(value, &end);

	return end > value && !*end && seconds >= 0 && seconds <= MAX_SECONDS;
}

static bool
is_chars(const char *value)
{
	unsigned long count = strtoul(value, NULL, 10);

	return !value[strspn(value, "0123456789")] && count > 0 && count <= DEFAULT_MAX_OUTPUT;
}

static bool
check_value(const struct flag_rule *rule, const char *value, struct buf *why)
{
	switch (rule->kind) {
	case NO_VALUE:
		return !value || fail(why, "%s takes no value", rule->name);
	case TEXT:
		return *value || fail(why, "%s is empty", rule->name);
	case NAME:
		return is_valid_name(value) ||
		       fail(why, "%s takes " NAME_RULE "; not \"%s\"", rule->name, value);
	case CHOICE:
		return is_choice(rule->value, value) ||
		       fail(why, "%s takes %s, not \"%s\"", rule->name, rule->value, value);
	case CHARS:
		return is_chars(value) || fail(why, "%s takes a number from 1 to %d, not \"%s\"",
		                               rule->name, DEFAULT_MAX_OUTPUT, value);
	case STEPS:
		return undo_count_parse(value, strlen(value), &(unsigned){0}) ||
		       fail(why, "%s takes a number from 0 to %d, not \"%s\"", rule->name,
		            MAX_UNDO_STEPS, value);
	case SECONDS:
		return is_seconds(value) ||
		       fail(why, "%s takes a number of seconds from 0 to %d, not \"%s\"",
		            rule->name, MAX_SECONDS, value);
	}
	return false;
}

/* Gives the value too, if it is in the same word, as in --home=DIR and -sNAME. */
static const struct flag_rule *
find_rule(const char *word, const char **value)
{
	size_t len = strcspn(word, "=");

	for (const struct flag_rule *rule = rules; rule < rules + FLAGS; rule++) {
		if (word[1] == rule->letter) {
			*value = word[2] ? word + 2 : NULL;
			return rule;
		}
		if (strlen(rule->name) == len && strncmp(rule->name, word, len) == 0) {
			*value = word[len] ? word + len + 1 : NULL;
			return rule;
		}
	}
	return NULL;
}

static bool
refuse_flag(const char *word, struct buf *why)
{
	char *name = xstrndup(word, strcspn(word, "="));
	struct spelling spelling = {.word = name};

	for (size_t i = 0; i < FLAGS; i++)
		spelling_offer(&spelling, rules[i].name);
	buf_printf(why, "unknown flag \"%s\"", name);
	spelling_suggest(&spelling, why);
	if (!spelling.best && word[1] != '-')
		buf_add_string(why, "; if it is not meant as one, put -- before it");
	free(name);
	return false;
}

/* Reads the flag at *at, and leaves that at its last word. */
static bool
parse_flag(char *const **at, struct options *options, struct buf *why)
{
	const char *value;
	const struct flag_rule *rule = find_rule(**at, &value);

	if (!rule)
		return refuse_flag(**at, why);
	if (rule->kind != NO_VALUE && !value) {
		if (!(*at)[1])
			return fail(why, "%s needs %s", **at, rule->value);
		value = *++*at;
	}
	if (rule == &rules[FLAG_PARAMETER])
		strlist_add(&options->parameters, value);
	else if (options->flags[rule - rules])
		return fail(why, "%s is given twice", rule->name);
	options->flags[rule - rules] = value ? value : "";
	return check_value(rule, value, why);
}

bool
options_parse(char *const *argv, struct options *options, struct buf *why)
{
	struct buf later_faults = {0};
	bool ok = true, flags_ended = false;

	*options = (struct options){0};
	for (char *const *at = argv; *at; at++) {
		if (flags_ended || (*at)[0] != '-' || !(*at)[1])
			strlist_add(&options->operands, *at);
		else if (strcmp(*at, "--") == 0)
			flags_ended = true;
		else if (!parse_flag(&at, options, ok ? why : &later_faults))
			ok = false;
	}
	buf_free(&later_faults);
	return ok;
}

bool
options_check(const struct options *options, unsigned allowed, const char *command, struct buf *why)
{
	for (size_t i = 0; i < FLAGS; i++)
		if (options->flags[i] && !(allowed & FLAG_BIT(i)))
			return fail(why, "%s does not take %s", command, rules[i].name);
	return true;
}

void
options_add_words(const struct options *options, struct strlist *argv)
{
	for (size_t i = 0; i < FLAGS; i++) {
		if (options->flags[i])
			strlist_add(argv, rules[i].name);
		if (options->flags[i] && rules[i].kind != NO_VALUE)
			strlist_add(argv, options->flags[i]);
	}
}

void
options_describe(unsigned set, struct buf *out)
{
	for (size_t i = 0; i < FLAGS; i++) {
		size_t start = out->len;

		if (!(set & FLAG_BIT(i)))
			continue;
		buf_add_string(out, "  ");
		if (rules[i].letter)
			buf_printf(out, "-%c, ", rules[i].letter);
		buf_printf(out, "%s %s", rules[i].name, rules[i].value);
		buf_printf(out, "%*s%s\n", (int)(HELP_COLUMN - (out->len - start)), "",
		           rules[i].help);
	}
}
