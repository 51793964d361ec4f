/* Reads Jupyter notebooks. */
#include <inttypes.h>
#include <string.h>

#include "client/console.h"
#include "client/languages.h"
#include "client/response.h"
#include "client/run/nbformat3.h"
#include "client/run/plan.h"
#include "common/strlist.h"

bool
notebook_has_tag(const struct json *cell, const char *wanted)
{
	JSON_FOREACH (tag, json_get(json_get(cell, "metadata"), "tags"))
		if (json_equals(tag, wanted))
			return true;
	return false;
}

bool
notebook_is_code(const struct json *cell)
{
	return json_equals(json_get(cell, "cell_type"), "code");
}

static bool
join_source(const struct json *source, struct buf *code)
{
	if (json_type(source) != JSON_ARRAY) {
		buf_add(code, json_string(source), json_length(source));
		return json_is_text(source);
	}
	JSON_FOREACH (line, source) {
		if (!json_is_text(line))
			return false;
		buf_add(code, json_string(line), json_length(line));
	}
	return true;
}

static bool
add_cell(struct plan *plan, const char *name, const struct json *cell, size_t number)
{
	const char *type = json_string(json_get(cell, "cell_type"));
	struct buf code = {0};

	if (!type)
		return complain("%s: cell %zu has no cell_type", name, number);
	if (strcmp(type, "markdown") == 0 || strcmp(type, "raw") == 0)
		return true;
	if (!notebook_is_code(cell))
		return complain(
		    "%s: the cell_type of cell %zu is \"%s\", not code, markdown or raw", name,
		    number, type);
	if (!join_source(json_get(cell, "source"), &code)) {
		buf_free(&code);
		return complain("%s: the source of cell %zu is not text, or a list of lines", name,
		                number);
	}
	if (strspn(buf_string(&code), " \t\r\n") == code.len ||
	    notebook_has_tag(cell, "skip-execution")) {
		buf_free(&code);
		return true;
	}
	struct step *step = plan_add(plan, number);
	step->code = code;
	step->cell = cell;
	step->line = MAX(json_integer(json_get(cell, CELL_LINE), 0), 0);
	step->may_raise = notebook_has_tag(cell, "raises-exception");
	return true;
}

void
plan_choose_kernel(struct plan *plan)
{
	const struct json *metadata = json_get(plan->notebook, "metadata");
	const char *name = text_of(json_get(metadata, "kernelspec"), "name");

	plan->language = text_of(json_get(metadata, "kernelspec"), "language");
	if (!*plan->language)
		plan->language = text_of(json_get(metadata, "language_info"), "name");
	const struct language *language =
	    *plan->language ? language_of_notebook(plan->language) : LANGUAGE_PYTHON;

	plan->kernel = language ? language->name : NULL;
	if (starts_with(name, KERNELSPEC_PREFIX))
		plan->last_kernel = name + strlen(KERNELSPEC_PREFIX);
}

static bool
parse(struct plan *plan, const char *name, const char *text, size_t len)
{
	struct buf why = {0};

	json_free(plan->notebook);
	plan->notebook = json_parse(text, len, &(struct json_rules){.allow_nan = true}, &why);
	if (!plan->notebook)
		complain("%s is not a notebook: %s", name, buf_string(&why));
	buf_free(&why);
	return plan->notebook;
}

static bool
upgrade(struct plan *plan, const char *name)
{
	struct buf text = {0};

	if (json_type(json_get(plan->notebook, "worksheets")) != JSON_ARRAY)
		return complain("%s is in nbformat 3, but has no list of \"worksheets\"", name);
	nbformat3_upgrade(plan->notebook, &text);

	bool ok = parse(plan, name, text.data, text.len);
	buf_free(&text);
	return ok;
}

bool
plan_from_notebook(struct plan *plan, const char *name, const char *text, size_t len)
{
	*plan = (struct plan){0};
	if (!parse(plan, name, text, len))
		return false;
	int64_t format = json_integer(json_get(plan->notebook, "nbformat"), 4);

	if (format != 3 && format != 4)
		return complain("%s is in nbformat %" PRId64
		                ", and only 3 and 4 can be run; an older "
		                "one is converted by `jupyter nbconvert --to notebook`",
		                name, format);
	if (format == 3 && !upgrade(plan, name))
		return false;

	const struct json *cells = json_get(plan->notebook, "cells");
	size_t number = 0;

	if (json_type(cells) != JSON_ARRAY)
		return complain("%s is not a notebook: it has no list of \"cells\"", name);
	plan_choose_kernel(plan);
	JSON_FOREACH (cell, cells)
		if (!add_cell(plan, name, cell, ++number))
			return false;
	return true;
}
