#include "client/mcp/instructions.h"

static const char *
sentence_on_sharing(const struct session_table *table)
{
	return table->is_shared
	           ? "All sessions are on one machine: they share files, /tmp, $HOME and "
	             "localhost, so a server that one starts can be reached from the others."
	           : "Sessions are kept apart: do not count on one to see another's /tmp, $HOME, "
	             "localhost or processes.";
}

/* Adds nothing for an empty list. */
static void
add_sentence(struct buf *out, const char *start, const struct json *words)
{
	JSON_FOREACH (word, words)
		buf_printf(out, "%s %s%s", word == json_first(words) ? start : "",
		           json_string(word) ?: "", json_next(word) ? "," : ".");
}

static void
add_network(struct buf *out, const struct json *opened)
{
	add_sentence(out, " Of the network, only these hosts can be reached:",
	             json_get(opened, "allow_hosts"));
	JSON_FOREACH (secret, json_get(opened, "secrets")) {
		buf_printf(out, " $%s stands for a secret,", text_of(secret, "name"));
		add_sentence(out, " and works in HTTP headers sent to", json_get(secret, "hosts"));
	}
}

static void
add_ports(const struct session_table *table, struct buf *out)
{
	for (size_t i = 0; i < table->ports.count; i++)
		buf_printf(out, "%s %s%s", i == 0 ? " For the user's browser," : "",
		           table->ports.items[i], i + 1 < table->ports.count ? ";" : ".");
}

static void
add_surroundings(struct session_table *table, struct buf *out)
{
	const struct table_entry *entry = session_table_find(table, table->language);

	buf_add_string(out, sentence_on_sharing(table));
	add_network(out, entry ? entry->opened : NULL);
}

void
instructions_add_for_tools(struct session_table *table, struct buf *out)
{
	add_surroundings(table, out);
	add_ports(table, out);
}

static void
add_sandbox(struct buf *out, const struct json *opened)
{
	bool has_proxy =
	    json_first(json_get(opened, "allow_hosts")) || json_first(json_get(opened, "secrets"));

	buf_printf(out, " Cells are in a sandbox, %s the network%s.",
	           json_equals(json_get(opened, "network"), "host") ? "with"
	           : has_proxy                                      ? "with a part of"
	                                                            : "without",
	           json_bool(json_get(opened, "gpu"), false) ? " and with the GPUs" : "");
	add_sentence(out, " They can also read", json_get(opened, "read"));
	add_sentence(out, " They can also change", json_get(opened, "write"));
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
instructions_add(struct session_table *table, bool may_be_probe, struct buf *out)
{
	const struct table_entry *entry = session_table_find(table, table->language);

	buf_printf(out, "Cellar runs code in persistent notebook sessions, %s %s. ",
	           table->options->flags[FLAG_KERNEL] ? "all in" : "by default in",
	           table->language);
	add_surroundings(table, out);
	if (!may_be_probe)
		add_ports(table, out);
	else if (table->ports.count > 0)
		buf_add_string(out, " The description of start has the URLs of published ports.");
	buf_add_string(out, " For a server, or a program that asks for input, use start.");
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
