/* Jupyter notebooks, in nbformat 4. */
#include <inttypes.h>
#include <string.h>

#include "client/console.h"
#include "client/languages.h"
#include "client/response.h"
#include "client/run/plan.h"
#include "client/session.h"
#include "common/file.h"
#include "common/strlist.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

bool
notebook_has_tag(const struct json *cell, const char *wanted)
{
	JSON_FOREACH (tag, json_get(json_get(cell, "metadata"), "tags"))
		if (json_equals(tag, wanted))
			return true;
	return false;
}

static bool
is_code(const struct json *cell)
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
	if (!is_code(cell))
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

bool
plan_from_notebook(struct plan *plan, const char *name, const char *text, size_t len)
{
	struct buf why = {0};
	size_t number = 0;

	*plan = (struct plan){
	    .notebook = json_parse(text, len, &(struct json_rules){.allow_nan = true}, &why)};
	if (!plan->notebook) {
		complain("%s is not a notebook: %s", name, buf_string(&why));
		buf_free(&why);
		return false;
	}
	const struct json *cells = json_get(plan->notebook, "cells");
	int64_t format = json_integer(json_get(plan->notebook, "nbformat"), 4);

	if (format != 4)
		return complain("%s is in nbformat %" PRId64
		                ", and only 4 can be run; an older one "
		                "is converted by `jupyter nbconvert --to notebook`",
		                name, format);
	if (json_type(cells) != JSON_ARRAY)
		return complain("%s is not a notebook: it has no list of \"cells\"", name);
	plan_choose_kernel(plan);
	JSON_FOREACH (cell, cells)
		if (!add_cell(plan, name, cell, ++number))
			return false;
	return true;
}

static void
put_count(struct buf *out, const struct step *step)
{
	if (step && step->execution_count)
		json_put_integer(out, "execution_count", step->execution_count);
	else
		json_put_null(out, "execution_count");
}

/* `step` is NULL for a cell with nothing to run. */
static void
put_code_cell(struct buf *out, const struct json *cell, const struct step *step)
{
	const struct outputs *outputs = step ? &step->outputs : &(struct outputs){0};

	json_open(out, NULL, '{');
	JSON_FOREACH (member, cell) {
		if (strcmp(json_key(member), "execution_count") == 0)
			put_count(out, step);
		else if (strcmp(json_key(member), "outputs") == 0)
			outputs_put(outputs, out);
		else
			json_put_member(out, member);
	}
	if (!json_get(cell, "execution_count"))
		put_count(out, step);
	if (!json_get(cell, "outputs"))
		outputs_put(outputs, out);
	json_close(out, '}');
}

static void
put_cells(const struct plan *plan, const struct json *cells, bool keep_unrun, struct buf *out)
{
	size_t next = 0;

	json_open(out, "cells", '[');
	JSON_FOREACH (cell, cells) {
		const struct step *step = next < plan->count && plan->steps[next].cell == cell
		                              ? &plan->steps[next++]
		                              : NULL;

		if (!is_code(cell) || notebook_has_tag(cell, "skip-execution") ||
		    (keep_unrun && step && !step->execution_count))
			json_put_value(out, NULL, cell);
		else
			put_code_cell(out, cell, step);
	}
	json_close(out, ']');
}

void
plan_to_notebook(const struct plan *plan, bool keep_unrun, struct buf *out)
{
	struct buf compact = {0};

	json_open(&compact, NULL, '{');
	JSON_FOREACH (member, plan->notebook) {
		if (strcmp(json_key(member), "cells") == 0)
			put_cells(plan, member, keep_unrun, &compact);
		else
			json_put_member(&compact, member);
	}
	json_close(&compact, '}');
	json_indent(out, compact.data, compact.len);
	buf_free(&compact);
}

bool
notebook_save(const char *path, const struct buf *text)
{
	if (strcmp(path, "-") != 0)
		return file_replace(path, text->data, text->len) ||
		       complain("cannot write %s: %m", path);
	console_write(OUT, text->data, text->len);
	return true;
}
