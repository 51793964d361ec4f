#include "client/run/parameters.h"

#include <ctype.h>
#include <string.h>

#include "client/languages.h"
#include "client/run/literals.h"
#include "common/alloc.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

#define INJECTED "injected-parameters"

/* The first version of nbformat 4 in which cells have ids. */
#define MINOR_WITH_IDS 5

static size_t
name_length(const char *parameter)
{
	return strcspn(parameter, "=");
}

/* Dots, which R allows, and characters beyond ASCII are left for the kernel to check. */
static bool
is_name(const char *name, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		unsigned char c = name[i];

		if (!isalpha(c) && c != '_' && c < 0x80 && !(i > 0 && (isdigit(c) || c == '.')))
			return false;
	}
	return len > 0;
}

bool
parameters_check(const struct strlist *parameters, struct buf *why)
{
	for (size_t i = 0; i < parameters->count; i++) {
		const char *parameter = parameters->items[i];
		size_t len = name_length(parameter), whole = strlen(parameter);

		if (utf8_valid_prefix(parameter, whole) < whole)
			return fail(why, "--parameter %.*s is not UTF-8", (int)len, parameter);
		if (!parameter[len])
			return fail(why, "--parameter takes NAME=VALUE in one word, not \"%s\"",
			            parameter);
		if (!is_name(parameter, len))
			return fail(why, "--parameter: \"%.*s\" is not a variable's name", (int)len,
			            parameter);
		for (size_t earlier = 0; earlier < i; earlier++)
			if (strncmp(parameters->items[earlier], parameter, len + 1) == 0)
				return fail(why, "--parameter %.*s is given twice", (int)len,
				            parameter);
	}
	return true;
}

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

/* `defaults` is the code of the parameters cell, or NULL if there is no such cell. */
static bool
add_assignment(struct buf *code, const char *path, const char *parameter, const char *defaults,
               const struct literal_syntax *syntax)
{
	char *name = xstrndup(parameter, name_length(parameter));
	const char *value = parameter + strlen(name) + 1;
	const char *before = defaults ? find_default(defaults, name) : NULL;

	if (defaults && !before && !strstr(defaults, name))
		notify("%s: the parameters cell has no %s; it is set all the same", path, name);
	bool ok = literal_assign(code, syntax, name, value, expectation_from(before)) ||
	          complain("%s: %s is not text in the parameters cell, but \"%s\" is; write it "
	                   "like 1234.5, true or [1, \"a\"], or if text is meant: -p '%s=\"%s\"'",
	                   path, name, value, name, value);
	free(name);
	return ok;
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
	json_put_text(out, "source", code->data, code->len);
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

bool
parameters_inject(struct plan *plan, const char *path, const struct strlist *parameters,
                  const char *language_name)
{
	const struct language *language = language_named(language_name);
	struct buf defaults = {0}, code = {0}, text = {0};

	if (!language)
		return complain("parameters cannot be written in %s", language_name);
	const struct json *tagged = find_tagged(plan, &defaults);
	bool ok = true;

	if (!tagged)
		notify(
		    "%s has no cell tagged \"parameters\", so they are set at the top, where the "
		    "notebook's own assignments win",
		    path);
	buf_printf(&code, "%s Parameters\n", language->comment);
	for (size_t i = 0; ok && i < parameters->count; i++)
		ok = add_assignment(&code, path, parameters->items[i],
		                    tagged ? buf_string(&defaults) : NULL, &language->literals);
	if (ok) {
		put_notebook(&text, plan->notebook, tagged, &code);
		plan_free(plan);
		ok = plan_from_notebook(plan, path, buf_string(&text), text.len);
	}
	buf_free(&defaults);
	buf_free(&code);
	buf_free(&text);
	return ok;
}
