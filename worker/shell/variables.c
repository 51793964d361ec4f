#include "worker/shell/variables.h"

#include <fnmatch.h>
#include <string.h>

#include "common/utf8.h"
#include "protocol/json_write.h"
#include "worker/shell/bash.h"
#include "worker/shell/environment.h"

#define MAX_VARIABLES 500
#define MAX_PREVIEW_CHARS 200

struct listing {
	struct buf *out;
	size_t count;
};

static void
put_row(struct listing *listing, const char *name, const char *type, const char *value)
{
	struct buf scratch = {0};

	if (listing->count++ >= MAX_VARIABLES)
		return;
	/* Enough to tell whether there are more characters than are shown. */
	size_t len = strnlen(value, 4 * (MAX_PREVIEW_CHARS + 1));
	const char *text = utf8_repair(value, &len, &scratch);
	bool is_cut = utf8_count(text, len) > MAX_PREVIEW_CHARS;

	json_open(listing->out, NULL, '{');
	json_put_string(listing->out, "name", name);
	json_put_string(listing->out, "type", type);
	json_open(listing->out, "preview", '"');
	json_add_escaped(listing->out, text,
	                 is_cut ? utf8_offset(text, len, MAX_PREVIEW_CHARS - 3) : len);
	json_add_escaped(listing->out, "...", is_cut ? 3 : 0);
	json_close(listing->out, '"');
	json_close(listing->out, '}');
	buf_free(&scratch);
}

/* The variables that bash itself maintains. */
static bool
is_kept_by_bash(const SHELL_VAR *variable)
{
	static const char *const patterns[] = {"_",   "BASH*", "HOSTNAME",  "OLDPWD",     "PPID",
	                                       "UID", "EUID",  "SHELLOPTS", "PIPESTATUS", "PWD"};

	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (fnmatch(patterns[i], variable->name, 0) == 0)
			return true;
	return variable->dynamic_value || variable->assign_func;
}

static void
put_variable(struct listing *listing, SHELL_VAR *variable)
{
	if (is_kept_by_bash(variable) || !value_cell(variable))
		return;
	if (array_p(variable) || assoc_p(variable)) {
		char *items = array_p(variable) ? array_to_assign(array_cell(variable), 0)
		                                : assoc_to_assign(assoc_cell(variable), 0);

		put_row(listing, variable->name, array_p(variable) ? "array" : "associative array",
		        items ?: "()");
		free(items);
	} else if (!environment_is_given(variable->name, value_cell(variable))) {
		const char *type = integer_p(variable) ? "integer" : "string";

		put_row(listing, variable->name, nameref_p(variable) ? "nameref" : type,
		        value_cell(variable));
	}
}

void
variables_put(struct buf *out)
{
	SHELL_VAR **variables = all_visible_variables(), **functions = all_visible_functions();
	alias_t **all = all_aliases();
	struct listing listing = {.out = out};

	json_open(out, "variables", '[');
	for (SHELL_VAR **each = variables; each && *each; each++)
		put_variable(&listing, *each);
	for (SHELL_VAR **each = functions; each && *each; each++)
		put_row(&listing, (*each)->name, "function",
		        named_function_string(NULL, function_cell(*each), FUNC_EXTERNAL));
	for (alias_t **each = all; each && *each; each++)
		put_row(&listing, (*each)->name, "alias", (*each)->value);
	json_close(out, ']');
	free(variables);
	free(functions);
	free(all);
}
