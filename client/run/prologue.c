#include "client/run/prologue.h"

#include <string.h>

#include "client/cell.h"
#include "client/run/literals.h"
#include "common/alloc.h"
#include "common/path.h"

static void
expand(struct buf *code, const char *template, const struct literal_syntax *syntax,
       const char *path, char *const *arguments)
{
	char *absolute = path_absolute(NULL, path);

	for (const char *at = template; *at; at++) {
		if (starts_with(at, "{path}")) {
			literal_add_path(code, syntax, path);
		} else if (starts_with(at, "{absolute_path}")) {
			literal_add_path(code, syntax, absolute);
		} else if (starts_with(at, "{arguments}")) {
			literal_add_words(code, syntax, arguments);
		} else {
			buf_add_char(code, *at);
			continue;
		}
		at += strcspn(at, "}");
	}
	buf_add_char(code, '\n');
	free(absolute);
}

bool
prologue_run(struct session *session, const char *path, char *const *arguments)
{
	const struct language *language = language_named(text_of(session->opened, "language"));
	struct buf code = {0};

	if (*arguments && !(language && language->script_arguments))
		return complain("giving a script arguments" NEEDS_NEWER_SUPERVISOR);
	if (language && language->script_prologue)
		expand(&code, language->script_prologue, &language->literals, path, arguments);
	if (language && language->script_arguments)
		expand(&code, language->script_arguments, &language->literals, path, arguments);
	if (code.len == 0)
		return true;

	struct json *response = cell_run(
	    session, &(struct cell){code.data, code.len, &cell_to_console, .silent = true});
	bool ok = response && connection_succeeded(&session->connection, response);

	json_free(response);
	buf_free(&code);
	return ok;
}
