#include "common/flags.h"

#include <getopt.h>
#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/spelling.h"

#define HELP_COLUMN 30

/* What getopt_long() returns. A long flag gives FIRST_LONG plus its row, which is no letter. */
#define OPERAND 1
#define MISSING_VALUE ':'
#define UNRECOGNIZED '?'
#define FIRST_LONG 256

struct parser {
	const struct flag_table *table;
	const struct flag_results *results;
	int argc;
	char *const *argv;
	char letters[sizeof("-:") + 2 * (size_t)MAX_FLAGS];
	struct option options[MAX_FLAGS + MAX_FLAG_ALIASES + 1];
};

static void
translate_table(struct parser *parser)
{
	/* "-" keeps argv in order, whatever POSIXLY_CORRECT says. ":" leaves the errors to us. */
	char *letter = stpcpy(parser->letters, "-:");
	size_t aliases = 0;

	for (size_t i = 0; i < parser->table->count; i++) {
		const struct flag_rule *rule = &parser->table->rules[i];
		int argument = rule->value == VALUE_NONE ? no_argument
		               : rule->value == VALUE_WORD || rule->value == VALUE_OPTIONAL_WORD
		                   ? optional_argument
		                   : required_argument;

		parser->options[i] =
		    (struct option){rule->name + strlen("--"), argument, NULL, FIRST_LONG + (int)i};
		for (const char *const *alias = rule->aliases; alias && *alias; alias++) {
			if (aliases == MAX_FLAG_ALIASES)
				fatal("the table of flags has too many aliases");
			struct option *option = &parser->options[parser->table->count + aliases++];

			*option = parser->options[i];
			option->name = *alias + strlen("--");
		}
		if (rule->letter)
			*letter++ = rule->letter;
		if (rule->letter && argument != no_argument)
			*letter++ = ':';
	}
}

static bool
is_spelled(const char *name, const char *word)
{
	return starts_with(word, name) && strlen(name) == strcspn(word, "=");
}

/* The rule for a code from getopt_long(), unless `word` only abbreviates the flag. Or NULL. */
static const struct flag_rule *
find_rule(const struct flag_table *table, int code, const char *word)
{
	if (code >= FIRST_LONG) {
		const struct flag_rule *rule = &table->rules[code - FIRST_LONG];

		for (const char *const *alias = rule->aliases; alias && *alias; alias++)
			if (is_spelled(*alias, word))
				return rule;
		return is_spelled(rule->name, word) ? rule : NULL;
	}
	for (size_t i = 0; code && i < table->count; i++)
		if (table->rules[i].letter == code)
			return &table->rules[i];
	return NULL;
}

static bool
refuse_unknown(const struct flag_table *table, const char *word, struct buf *why)
{
	for (const struct flag_advice *advice = table->advice; advice && advice->name; advice++)
		if (is_spelled(advice->name, word))
			return fail(why, "there is no %s: %s", advice->name, advice->remedy);

	char *name = xstrndup(word, strcspn(word, "="));
	struct spelling spelling = {.word = name};

	for (const struct flag_rule *rule = table->rules; rule < table->rules + table->count;
	     rule++)
		if (rule->help)
			spelling_offer(&spelling, rule->name);
	for (const struct flag_rule *rule = table->rules; rule < table->rules + table->count;
	     rule++)
		if (!spelling.best && rule->help && starts_with(rule->name, name))
			spelling.best = rule->name;
	buf_printf(why, "unknown flag \"%s\"", name);
	spelling_suggest(&spelling, why);
	if (!spelling.best && word[1] != '-')
		buf_add_string(why, "; if it is not meant as one, put -- before it");
	free(name);
	return false;
}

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
is_in_range(const struct flag_rule *rule, const char *value)
{
	char *end;
	double number = strtod(value, &end);

	if (rule->value == VALUE_INTEGER && value[strspn(value, "0123456789")])
		return false;
	return end > value && !*end && number >= rule->least && number <= rule->most;
}

static bool
check_value(const struct flag_rule *rule, const char *value, struct buf *why)
{
	if (rule->is_valid && !rule->is_valid(value))
		return fail(why, "%s takes %s; not \"%s\"", rule->name, rule->valid_values, value);
	if (rule->value == VALUE_CHOICE)
		return is_choice(rule->placeholder, value) ||
		       fail(why, "%s takes %s, not \"%s\"", rule->name, rule->placeholder, value);
	if (rule->value == VALUE_INTEGER || rule->value == VALUE_SECONDS)
		return is_in_range(rule, value) ||
		       fail(why, "%s takes a number%s from %.10g to %.10g, not \"%s\"", rule->name,
		            rule->value == VALUE_SECONDS ? " of seconds" : "", rule->least,
		            rule->most, value);
	return *value || fail(why, "%s is empty", rule->name);
}

/* getopt_long() takes an optional value only after a =, so the next word is taken here. */
static const char *
take_value(const struct parser *parser, const struct flag_rule *rule)
{
	bool takes_word = rule->value == VALUE_WORD || rule->value == VALUE_OPTIONAL_WORD;

	if (!optarg && takes_word && optind < parser->argc &&
	    !starts_with(parser->argv[optind], "--"))
		return parser->argv[optind++];
	return optarg;
}

static bool
take_second_word(const struct parser *parser, const char *word, const char *name,
                 struct strlist *values, struct buf *why)
{
	if (optind >= parser->argc)
		return fail(why, "%s takes NAME VALUE or NAME=VALUE, and \"%s\" has no value", word,
		            name);
	strlist_add(values, parser->argv[optind++]);
	return true;
}

/* `code` is what getopt_long() made of `word`. */
static bool
take_flag(const struct parser *parser, int code, const char *word, struct buf *why)
{
	bool is_refused = code == MISSING_VALUE || code == UNRECOGNIZED;
	const struct flag_rule *rule = find_rule(parser->table, is_refused ? optopt : code, word);

	if (!rule)
		return refuse_unknown(parser->table, word, why);
	if (code == UNRECOGNIZED)
		return fail(why, "%s takes no value", rule->name);

	const char *value = is_refused ? NULL : take_value(parser, rule);
	size_t row = rule - parser->table->rules;

	if (!value && rule->value != VALUE_NONE && rule->value != VALUE_OPTIONAL_WORD)
		return fail(why, "%s needs %s", word, rule->placeholder);
	if (rule->is_repeatable)
		strlist_add(&parser->results->repeated[row], value ?: "");
	else if (parser->results->values[row])
		return fail(why, "%s is given twice", rule->name);
	parser->results->values[row] = value ?: "";
	if (rule->value == VALUE_PAIR && !strchr(value, '='))
		return take_second_word(parser, word, value, &parser->results->repeated[row], why);
	return !value || check_value(rule, value, why);
}

bool
flags_parse(const struct flag_table *table, int argc, char *const *argv,
            const struct flag_results *results, struct buf *why)
{
	struct parser parser = {table, results, argc, argv, .letters = ""};
	struct buf later_faults = {0};
	bool ok = true;

	if (argc < 1)
		return true;
	translate_table(&parser);
	optind = 0; /* starts afresh, at argv[1] */
	for (;;) {
		const char *word = argv[MAX(optind, 1)];
		int code = getopt_long(argc, argv, parser.letters, parser.options, NULL);

		if (code == -1)
			break;
		if (code == OPERAND)
			strlist_add(results->operands, word);
		else if (!take_flag(&parser, code, word, ok ? why : &later_faults))
			ok = false;
	}
	if (results->after_dashes)
		*results->after_dashes = argc - optind;
	while (optind < argc)
		strlist_add(results->operands, argv[optind++]);
	buf_free(&later_faults);
	return ok;
}

void
flags_describe(const struct flag_table *table, flag_set set, struct buf *out)
{
	for (size_t i = 0; i < table->count; i++) {
		const struct flag_rule *rule = &table->rules[i];
		size_t start = out->len;

		if (!(set & FLAG_BIT(i)) || !rule->help)
			continue;
		buf_add_string(out, "  ");
		if (rule->letter)
			buf_printf(out, "-%c, ", rule->letter);
		buf_printf(out, rule->value == VALUE_OPTIONAL_WORD ? "%s [%s]" : "%s %s",
		           rule->name, rule->placeholder ?: "");
		buf_printf(out, "%*s%s\n", MAX(HELP_COLUMN - (int)(out->len - start), 1), "",
		           rule->help);
	}
}
