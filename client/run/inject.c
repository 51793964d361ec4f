#include "client/run/inject.h"

#include <string.h>

#include "client/languages.h"
#include "client/run/literals.h"
#include "client/run/object.h"
#include "client/run/pattern.h"
#include "client/run/scalars.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

#define INJECTED "injected-parameters"
#define BLANKS " \t\r\n"

/* What the parameters cell assigns to a name. */
enum expectation {
	EXPECT_ANY,
	EXPECT_TEXT,
	EXPECT_VALUE, /* a number, truth value, list or table */
};

struct injection {
	const char *path;
	const struct literal_syntax *syntax;
	const char *defaults; /* the code of the parameters cell; NULL if there is no such cell */
	struct buf code;
	struct object typed;
};

/* JSON's numbers, and also +1, .5 and 5. but not 007, which may be a code. */
static struct pattern number = {
    .source = "^[-+]?((0|[1-9][0-9]*)(\\.[0-9]*)?|\\.[0-9]+)([eE][-+]?[0-9]+)?$"};

/* What the last line `NAME = ...`, `NAME: TYPE = ...` or `NAME <- ...` assigns; or NULL. */
static const char *
find_default(const char *code, const char *name)
{
	const char *found = NULL;

	for (const char *line = code; *line; line += strcspn(line, "\n"), line += *line == '\n') {
		if (!starts_with(line, name))
			continue;
		const char *at = line + strlen(name);

		at += strspn(at, " \t");
		if (*at == ':')
			at += strcspn(at, "=\n");
		size_t sign = *at == '=' ? 1 : starts_with(at, "<-") ? 2 : 0;
		if (sign)
			found = at + sign + strspn(at + sign, " \t");
	}
	return found;
}

static enum expectation
expectation_from(const char *code)
{
	static const char *const words[] = {"True", "False", "TRUE", "FALSE", "c(", "list("};

	if (!code)
		return EXPECT_ANY;
	if (*code == '"' || *code == '\'')
		return EXPECT_TEXT;
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (starts_with(code, words[i]))
			return EXPECT_VALUE;
	return strspn(code, "-.0123456789[{") > 0 ? EXPECT_VALUE : EXPECT_ANY;
}

static char *
trimmed(const char *text)
{
	text += strspn(text, BLANKS);

	size_t len = strlen(text);
	while (len > 0 && strchr(BLANKS, text[len - 1]))
		len--;
	return xstrndup(text, len);
}

/* The value of -p NAME=VALUE, for json_free(). NULL if the word is bare text. */
static struct json *
guess_type(const char *text, enum expectation expectation)
{
	char *word = trimmed(text);
	struct buf json = {0};
	struct json *value = json_parse(word, strlen(word), &(struct json_rules){0}, &json);
	bool may_be_text = expectation == EXPECT_TEXT;

	buf_clear(&json);
	if (strcmp(word, "None") == 0 || strcmp(word, "NULL") == 0 || json_type(value) == JSON_NULL)
		json_put_null(&json, NULL);
	else if (value && (!may_be_text || json_type(value) == JSON_STRING))
		json_put_value(&json, NULL, value);
	else if (!may_be_text && pattern_matches(&number, word))
		scalar_put_number(&json, word);
	else if (!may_be_text && (strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0))
		json_put_bool(&json, NULL, strcasecmp(word, "true") == 0);
	json_free(value);
	value = json.len > 0 ? json_try(json.data, json.len) : NULL;
	buf_free(&json);
	free(word);
	return value;
}

static bool
assign(struct injection *injection, const char *name, const struct json *value)
{
	json_put_value(object_set(&injection->typed, name), NULL, value);
	buf_printf(&injection->code, "%s%s", name, injection->syntax->assign);
	if (!literal_add(&injection->code, injection->syntax, value))
		return complain("%s: a shell variable cannot hold a mapping, a list of lists or a "
		                "NUL, as %s does; give it as text, with -r",
		                injection->path, name);
	buf_add_char(&injection->code, '\n');
	return true;
}

static bool
assign_untyped(struct injection *injection, const char *name, const struct json *text,
               enum expectation expectation)
{
	struct json *value = guess_type(json_string(text), expectation);
	bool ok =
	    value || expectation != EXPECT_VALUE
	        ? assign(injection, name, value ?: text)
	        : complain("%s: %s is not text in the parameters cell, but \"%s\" is; write it "
	                   "like 1234.5, true or [1, \"a\"], or if text is meant, give it with -r",
	                   injection->path, name, json_string(text));

	json_free(value);
	return ok;
}

/* papermill's types hold, but "false" as text and a postcode as a number are rarely meant. */
static void
warn_of_type(const char *path, const struct json *value, enum expectation expectation)
{
	enum json_type type = json_type(value);

	if (expectation == EXPECT_VALUE && type == JSON_STRING)
		notify("%s: %s is not text in the parameters cell, but is set to the text \"%s\"",
		       path, json_key(value), json_string(value));
	else if (expectation == EXPECT_TEXT && (type == JSON_NUMBER || type == JSON_BOOL))
		notify(
		    "%s: %s is text in the parameters cell, but is set to a %s; to keep it text, "
		    "give it with -r",
		    path, json_key(value), type == JSON_BOOL ? "truth value" : "number");
}

static bool
add_parameter(struct injection *injection, const struct json *value, bool is_untyped)
{
	const char *name = json_key(value), *defaults = injection->defaults;
	enum expectation expectation =
	    expectation_from(defaults ? find_default(defaults, name) : NULL);

	if (defaults && !strstr(defaults, name) && !starts_with(name, "PAPERMILL_"))
		notify("%s: the parameters cell has no %s; it is set all the same", injection->path,
		       name);
	if (injection->syntax->null && is_untyped)
		return assign_untyped(injection, name, value, expectation);
	if (injection->syntax->null)
		warn_of_type(injection->path, value, expectation);
	return assign(injection, name, value);
}

static void
put_injected(struct buf *out, const struct json *notebook, const struct buf *code)
{
	static const char metadata[] = "{\"tags\":[\"" INJECTED "\"]}";

	json_open(out, NULL, '{');
	json_put_string(out, "cell_type", "code");
	json_put_null(out, "execution_count");
	if (json_integer(json_get(notebook, "nbformat_minor"), 0) >= MINOR_WITH_IDS)
		json_put_string(out, "id", INJECTED);
	json_put_raw(out, "metadata", metadata, strlen(metadata));
	json_put_raw(out, "outputs", "[]", 2);
	notebook_put_lines(out, "source", code->data, code->len, true);
	json_close(out, '}');
}

/* Puts the new cell after the cell `after`, or for NULL at the top. */
static void
put_notebook(struct buf *out, const struct json *notebook, const struct json *after,
             const struct buf *code)
{
	json_open(out, NULL, '{');
	JSON_FOREACH (member, notebook) {
		if (strcmp(json_key(member), "cells") != 0) {
			json_put_member(out, member);
			continue;
		}
		json_open(out, "cells", '[');
		if (!after)
			put_injected(out, notebook, code);
		JSON_FOREACH (cell, member) {
			if (!notebook_has_tag(cell, INJECTED))
				json_put_value(out, NULL, cell);
			if (cell == after)
				put_injected(out, notebook, code);
		}
		json_close(out, ']');
	}
	json_close(out, '}');
}

/* Returns the last cell tagged `parameters`, and appends the code of all such cells. */
static const struct json *
find_tagged(const struct plan *plan, struct buf *code)
{
	const struct json *last = NULL;

	JSON_FOREACH (cell, json_get(plan->notebook, "cells"))
		if (notebook_has_tag(cell, "parameters"))
			last = cell;
	for (size_t i = 0; i < plan->count; i++)
		if (notebook_has_tag(plan->steps[i].cell, "parameters")) {
			buf_add(code, plan->steps[i].code.data, plan->steps[i].code.len);
			buf_add_char(code, '\n');
		}
	return last;
}

static void
keep_types(struct parameters *parameters, struct object *typed)
{
	struct buf json = {0}, ignored = {0};

	object_finish(typed, &json, NULL);
	json_free(parameters->values);
	parameters->values =
	    json_parse(json.data, json.len, &(struct json_rules){.allow_nan = true}, &ignored);
	strlist_free(&parameters->untyped);
	buf_free(&json);
	buf_free(&ignored);
}

bool
inject_parameters(struct plan *plan, const char *path, struct parameters *parameters,
                  const char *language_name)
{
	const struct language *language = language_named(language_name);
	struct buf defaults = {0}, text = {0};

	if (!language)
		return complain("parameters cannot be written in %s", language_name);
	const struct json *tagged = find_tagged(plan, &defaults);
	struct injection injection = {path, &language->literals,
	                              .defaults = tagged ? buf_string(&defaults) : NULL};
	bool ok = true;

	if (!tagged)
		notify(
		    "%s has no cell tagged \"parameters\", so they are set at the top, where the "
		    "notebook's own assignments win",
		    path);
	buf_printf(&injection.code, "%s Parameters\n", language->comment);
	JSON_FOREACH (value, parameters->values)
		ok = ok && add_parameter(&injection, value,
		                         strlist_contains(&parameters->untyped, json_key(value)));
	if (ok) {
		keep_types(parameters, &injection.typed);
		put_notebook(&text, plan->notebook, tagged, &injection.code);
		plan_free(plan);
		ok = plan_from_notebook(plan, path, buf_string(&text), text.len);
	}
	object_free(&injection.typed);
	buf_free(&injection.code);
	buf_free(&defaults);
	buf_free(&text);
	return ok;
}
