#include "client/mcp/instructions.h"

const char *
instructions_on_sharing(const struct session_table *table)
{
	return table->is_shared
	           ? "All sessions are on one machine: they share files, /tmp, $HOME and "
	             "localhost, so a server that one starts can be reached from the others."
	           : "Sessions are kept apart: do not count on one to see another's /tmp, $HOME, "
	             "localhost or processes.";
}

static void
add_paths(struct buf *out, const char *verb, const struct json *paths)
{
	JSON_FOREACH (path, paths) {
		if (path == json_first(paths))
			buf_printf(out, " They can also %s ", verb);
		buf_printf(out, "%s%s", json_string(path) ?: "", json_next(path) ? ", " : ".");
	}
}

static void
add_sandbox(struct buf *out, const struct json *opened)
{
	buf_printf(out, " Cells are in a sandbox, %s the network%s.",
	           json_equals(json_get(opened, "network"), "host") ? "with" : "without",
	           json_bool(json_get(opened, "gpu"), false) ? " and with the GPUs" : "");
	add_paths(out, "read", json_get(opened, "read"));
	add_paths(out, "change", json_get(opened, "write"));
	buf_add_string(out,
	               " They do not get the user's other files, secrets or variables, and what "
	               "they save in /tmp or $HOME is not kept. Only the user can change that: "
	               "when a result has a hint, pass it on.");
}

static void
add_tracking(struct buf *out, const struct table_entry *entry)
{
	if (!json_bool(json_get(entry->opened, "track_files"), false)) {
		buf_printf(out,
		           " Files are not tracked, so there is no diff, and undo leaves them "
		           "changed: %s.",
		           session_table_why_untracked(entry->table));
		return;
	}
	buf_add_string(out, " A result names the workspace's files that changed, and diff shows "
	                    "all the changes so far.");
	if (!entry->table->options->flags[FLAG_NO_PROTECT])
		buf_add_string(out,
		               " After undo, files stay changed unless you give it files: true. It "
		               "takes back cells, and never a write_file or edit_file call.");
}

void
instructions_add(struct session_table *table, struct buf *out)
{
	const struct table_entry *entry = session_table_find(table, table->language);

	buf_printf(out, "Cellar runs code in persistent notebook sessions, %s %s. %s",
	           table->options->flags[FLAG_KERNEL] ? "all in" : "by default in", table->language,
	           instructions_on_sharing(table));
	if (table->options->flags[FLAG_NO_PROTECT])
		buf_add_string(out, " The user has turned protection off: undo does not work, and "
		                    "a crash loses the variables.");
	if (!entry)
		return;
	const struct json *opened = entry->opened;

	buf_printf(out, " The workspace is %s.", text_of(opened, "workspace"));
	add_tracking(out, entry);
	if (json_is_given(json_get(opened, "documents")))
		buf_printf(out,
		           " The user's documents are in %s, a folder for each; Python has "
		           "`await search(query, limit=10)` and `await list_documents()`.",
		           text_of(json_get(opened, "documents"), "path"));
	if (!json_equals(json_get(opened, "isolation"), "none"))
		add_sandbox(out, opened);
}
