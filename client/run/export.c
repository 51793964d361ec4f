/* cellar export: a session's history, as a notebook. */
#include <inttypes.h>
#include <string.h>

#include "client/commands.h"
#include "client/connect.h"
#include "client/languages.h"
#include "client/run/notebook_write.h"
#include "client/session.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

static void
add_stream(struct outputs *outputs, enum std_stream stream, const struct json *text)
{
	if (json_length(text) > 0)
		outputs_add_text(outputs, stream, json_string(text), json_length(text));
}

static void
add_cell(struct plan *plan, const struct json *cell, int64_t number)
{
	struct step *step = plan_add(plan, number);
	const struct json *code = json_get(cell, "code");

	step->execution_count = number;
	buf_add(&step->code, json_string(code), json_length(code));
	add_stream(&step->outputs, OUT, json_get(cell, "stdout"));
	add_stream(&step->outputs, ERR, json_get(cell, "stderr"));
	JSON_FOREACH (display, json_get(cell, "displays"))
		outputs_add_display(&step->outputs, &plan->displays, display);
	if (json_is_given(json_get(cell, "outputs_error"))) {
		char *note = xasprintf("this cell's outputs are lost: %s; run it again to see them",
		                       text_of(json_get(cell, "outputs_error"), "message"));

		outputs_add_note(&step->outputs, note);
		free(note);
	}
	outputs_add_outcome(&step->outputs, cell, number);
}

static bool
fetch_history(struct connection *connection, const char *name, struct plan *plan, char **language)
{
	bool ok = true;

	for (int64_t from = 0; ok && from >= 0;) {
		struct buf *request = connection_begin(connection, "history");

		json_put_string(request, "session", name);
		json_put_integer(request, "from", from);
		struct json *page = connection_ask(connection);
		int64_t number = MAX(from, json_integer(json_get(page, "forgotten"), 0));

		ok = connection_succeeded(connection, page);
		if (number > from)
			notify("cells %" PRId64 " to %" PRId64 " are no longer kept", from + 1,
			       number);
		JSON_FOREACH (cell, json_get(page, "cells"))
			add_cell(plan, cell, ++number);
		replace_string(language, xstrdup(text_of(page, "language")));
		from = json_integer(json_get(page, "next"), -1);
		json_free(page);
	}
	return ok;
}

static void
put_cell(struct buf *out, const struct step *step)
{
	char *id = xasprintf("cell-%zu", step->number);

	json_open(out, NULL, '{');
	json_put_string(out, "cell_type", "code");
	json_put_integer(out, "execution_count", step->execution_count);
	json_put_string(out, "id", id);
	json_put_raw(out, "metadata", "{}", 2);
	outputs_put(&step->outputs, out, "outputs");
	notebook_put_lines(out, "source", step->code.data, step->code.len, true);
	json_close(out, '}');
	free(id);
}

/* Names the kernel that `cellar jupyter install` registers. */
static void
put_metadata(struct buf *out, const char *language)
{
	const char *spelled =
	    language_named(language) ? language_named(language)->notebook_name : language;
	char *kernel = xasprintf(KERNELSPEC_PREFIX "%s", language);

	json_open(out, "metadata", '{');
	json_open(out, "kernelspec", '{');
	json_put_string(out, "display_name", kernel);
	json_put_string(out, "language", spelled);
	json_put_string(out, "name", kernel);
	json_close(out, '}');
	json_open(out, "language_info", '{');
	json_put_string(out, "name", spelled);
	json_close(out, '}');
	json_close(out, '}');
	free(kernel);
}

static bool
write_notebook(const struct plan *plan, const char *language, const char *path)
{
	struct buf compact = {0}, text = {0};

	json_open(&compact, NULL, '{');
	json_open(&compact, "cells", '[');
	for (size_t i = 0; i < plan->count; i++)
		put_cell(&compact, &plan->steps[i]);
	json_close(&compact, ']');
	put_metadata(&compact, language);
	json_put_integer(&compact, "nbformat", 4);
	json_put_integer(&compact, "nbformat_minor", MINOR_WITH_IDS);
	json_close(&compact, '}');
	json_indent(&text, compact.data, compact.len);

	bool ok = notebook_save(path, &text);
	buf_free(&compact);
	buf_free(&text);
	return ok;
}

int
command_export(const struct options *options, char *const *operands)
{
	struct connection connection;
	struct plan plan = {0};
	char *language = NULL;

	if (!connect_for_existing(&connection, options, operands[0]))
		return STATUS_FAILED;
	bool ok = connect_resume_session(&connection, operands[0]) &&
	          fetch_history(&connection, operands[0], &plan, &language) &&
	          write_notebook(&plan, language, options->flags[FLAG_OUTPUT] ?: "-");

	connection_close(&connection);
	plan_free(&plan);
	free(language);
	return ok ? STATUS_OK : STATUS_FAILED;
}
