#include "client/remedy.h"

#include <string.h>

#include "client/console.h"
#include "client/response.h"
#include "common/alloc.h"
#include "common/quote.h"

/* Ends a message that names a flag itself. The advice for this front end takes its place. */
#define OWN_ADVICE "; to allow it, give --"

static const struct {
	const char *field;
	enum flag flag;
} flags[] = {
    {"workspace", FLAG_WORKSPACE},
    {"read", FLAG_READ},
    {"write", FLAG_WRITE},
    {"env", FLAG_ENV},
    {"network", FLAG_NETWORK},
    {"gpu", FLAG_GPU},
    {"python", FLAG_PYTHON},
    {"interpreter", FLAG_PYTHON},
    {"trusted", FLAG_TRUSTED},
    {"cwd", FLAG_CWD},
    {"allow_hosts", FLAG_ALLOW_HOST},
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
		if (flag != FLAG_NETWORK && flag != FLAG_TRUSTED)
			continue;
		/* The whole network leaves no place for a proxy. */
		change->replaced |=
		    (present->flags[FLAG_ALLOW_HOST] ? FLAG_BIT(FLAG_ALLOW_HOST) : 0) |
		    (present->flags[FLAG_SECRET] ? FLAG_BIT(FLAG_SECRET) : 0);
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

/* A notebook gets one command, to be copied, and so no `alternative`. That may be NULL. */
static void
add_advice(struct buf *out, struct change *change, const char *alternative)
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
	if (alternative && *alternative)
		buf_printf(out, " (or%s)", alternative);
	if (reader == FRONT_END_MCP)
		buf_add_string(out, " to this MCP server's arguments, and restart it");
	else if (present->flags[FLAG_SESSION])
		buf_add_string(out, " to a new session");
}

static void
add_fields(struct change *change, const struct json *remedy)
{
	JSON_FOREACH (field, json_type(remedy) == JSON_OBJECT ? remedy : NULL) {
		if (json_string(field) || json_bool(field, false))
			add_field(change, json_key(field), json_string(field));
		JSON_FOREACH (value, field)
			if (json_string(value))
				add_field(change, json_key(field), json_string(value));
	}
}

char *
remedy_explain(const struct json *finding)
{
	const char *message = text_of(finding, "message"),
	           *own_advice = strstr(message, OWN_ADVICE);
	struct change change = {0}, alternative = {0};
	struct buf text = {0};

	add_fields(&change, json_get(finding, "remedy"));
	add_fields(&alternative, json_get(finding, "alternative"));
	buf_add(&text, message,
	        own_advice && change.words.len ? (size_t)(own_advice - message) : strlen(message));
	add_advice(&text, &change, buf_string(&alternative.words));
	buf_free(&alternative.words);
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
	add_advice(&advice, &change, NULL);
	notify("%s%s", cause, buf_string(&advice));
	free(cause);
	buf_free(&advice);
	buf_free(&change.words);
}
