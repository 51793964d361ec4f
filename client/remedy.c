#include "client/remedy.h"

#include <string.h>

#include "client/console.h"
#include "client/quote.h"
#include "client/response.h"
#include "common/alloc.h"

static const struct {
	const char *field;
	enum flag flag;
} flags[] = {
    {"workspace", FLAG_WORKSPACE}, {"read", FLAG_READ},
    {"write", FLAG_WRITE},         {"env", FLAG_ENV},
    {"network", FLAG_NETWORK},     {"gpu", FLAG_GPU},
    {"python", FLAG_PYTHON},       {"interpreter", FLAG_PYTHON},
    {"trusted", FLAG_TRUSTED},     {"cwd", FLAG_CWD},
};

/* A remedy, as flags. */
struct change {
	struct buf words;  /* quoted, each after a space */
	flag_set replaced; /* the present flags that must go */
};

static const struct options no_options;
static const struct options *present = &no_options;
static enum front_end reader;

void
remedy_set_front_end(enum front_end front_end, const struct options *options)
{
	reader = front_end;
	present = options;
}

static void
add_word(struct buf *out, const char *word)
{
	buf_add_char(out, ' ');
	quote_word(out, word);
}

/* `value` is NULL for a flag that takes none. A field that has no flag adds nothing. */
static void
add_field(struct change *change, const char *field, const char *value)
{
	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		enum flag flag = flags[i].flag;

		if (strcmp(flags[i].field, field) != 0)
			continue;
		add_word(&change->words, options_name(flag));
		if (value)
			add_word(&change->words, value);
		if (present->flags[flag] && present->repeated[flag].count == 0)
			change->replaced |= FLAG_BIT(flag);
	}
}

/* A notebook's output is saved and shared, so it must not repeat a password. */
static bool
may_set_secret(const char *word)
{
	static const char *const marks[] = {"KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH"};
	char *name = xstrndup(word, strcspn(word, "="));
	bool found = strchr(word, '@');

	for (size_t i = 0; i < COUNT_OF(marks); i++)
		found |= strcasestr(name, marks[i]) != NULL;
	free(name);
	return found && strchr(word, '=');
}

static void
add_present_flags(struct buf *out, flag_set set)
{
	struct strlist words = {0};

	options_add_words(present, set, &words);
	for (size_t i = 0; i < words.count; i++) {
		char **word = &words.items[i];

		if (i > 0 && strcmp(word[-1], options_name(FLAG_ENV)) == 0 && may_set_secret(*word))
			replace_string(word,
			               xasprintf("%.*s=...", (int)strcspn(*word, "="), *word));
		add_word(out, *word);
	}
	strlist_free(&words);
}

static void
add_advice(struct buf *out, struct change *change)
{
	if (change->words.len == 0)
		return;
	if (reader == FRONT_END_JUPYTER) {
		buf_add_string(out, "; to change that, shut this kernel down and run: "
		                    "cellar jupyter install");
		add_present_flags(out, ~change->replaced);
		buf_add_string(out, buf_string(&change->words));
		return;
	}
	buf_printf(out, "; to change that, %s%s",
	           reader == FRONT_END_MCP ? "the user must add" : "give",
	           buf_string(&change->words));
	if (change->replaced) {
		buf_add_string(out, " in place of");
		add_present_flags(out, change->replaced);
	}
	if (reader == FRONT_END_MCP)
		buf_add_string(out, " to this MCP server's arguments, and restart it");
	else if (present->flags[FLAG_SESSION])
		buf_add_string(out, " to a new session");
}

char *
remedy_explain(const struct json *finding)
{
	const struct json *remedy = json_get(finding, "remedy");
	struct change change = {0};
	struct buf text = {0};

	JSON_FOREACH (field, json_type(remedy) == JSON_OBJECT ? remedy : NULL) {
		if (json_string(field) || json_bool(field, false))
			add_field(&change, json_key(field), json_string(field));
		JSON_FOREACH (value, field)
			if (json_string(value))
				add_field(&change, json_key(field), json_string(value));
	}
	buf_add_string(&text, text_of(finding, "message"));
	add_advice(&text, &change);
	buf_free(&change.words);
	return buf_take(&text);
}

void
remedy_notify(const char *field, const char *value, const char *format, ...)
{
	struct change change = {0};
	struct buf advice = {0};
	va_list args;

	va_start(args, format);
	char *cause = xvasprintf(format, args);
	va_end(args);
	add_field(&change, field, value);
	add_advice(&advice, &change);
	notify("%s%s", cause, buf_string(&advice));
	free(cause);
	buf_free(&advice);
	buf_free(&change.words);
}
