#include "client/mcp/session_table.h"

#include <stdio.h>
#include <string.h>

#include "client/console.h"
#include "client/languages.h"

static const char *
language_of(const struct table_entry *entry)
{
	return text_of(entry->session.opened, "language");
}

/* A NULL language means the kernel that the flags name. */
static bool
open_session(const struct session_table *table, struct table_entry *entry, const char *language)
{
	if (!session_open(
	        &entry->session, table->options,
	        &(struct session_defaults){.kernel = language, .has_no_time_limits = true}))
		return false;
	/* The session never expires, but a model's cell keeps the default timeout. */
	if (!table->options->flags[FLAG_TIMEOUT])
		entry->session.timeout = -1;
	return true;
}

bool
session_table_open(struct session_table *table, const struct options *options)
{
	struct table_entry *entry = &table->entries[0];

	*table = (struct session_table){.options = options};
	if (!open_session(table, entry, NULL))
		return false;
	snprintf(table->language, sizeof(table->language), "%s", language_of(entry));
	snprintf(entry->name, sizeof(entry->name), "%s", table->language);
	return true;
}

void
session_table_remove(struct table_entry *entry)
{
	session_leave(&entry->session);
	entry->name[0] = '\0';
}

void
session_table_close(struct session_table *table)
{
	for (size_t i = 0; i < MAX_MCP_SESSIONS; i++)
		if (table->entries[i].name[0])
			session_table_remove(&table->entries[i]);
}

struct table_entry *
session_table_find(struct session_table *table, const char *name)
{
	for (size_t i = 0; i < MAX_MCP_SESSIONS; i++)
		if (strcmp(table->entries[i].name, name) == 0)
			return &table->entries[i];
	return NULL;
}

static struct table_entry *
add(struct session_table *table, const char *name, const char *language, struct buf *why)
{
	struct table_entry *entry = session_table_find(table, "");
	bool ok;

	/*
	 * The --kernel may be confined, or on another machine, in a way that other kernels are not.
	 */
	if (table->options->flags[FLAG_KERNEL] && strcmp(language, table->language) != 0) {
		ok = fail(why, "this server runs only %s", table->language);
	} else if (!entry) {
		ok = fail(why, "there are %d sessions, which is the limit; use one of them",
		          MAX_MCP_SESSIONS);
	} else {
		console_divert(why);
		ok = open_session(table, entry, language);
		console_divert(NULL);
	}
	if (!ok)
		return NULL;
	snprintf(entry->name, sizeof(entry->name), "%s", name);
	return entry;
}

__attribute__((nonnull(1))) struct table_entry *
session_table_find_or_open(struct session_table *table, const char *name, const char *language,
                           struct buf *why)
{
	if (!name)
		name = language ? language : table->language;

	struct table_entry *entry = session_table_find(table, name);
	const char *own = entry ? language_of(entry) : language_named(name) ? name : NULL;

	if (own && language && strcmp(own, language) != 0) {
		fail(why, "the session %s runs %s; for %s, name another", name, own, language);
		return NULL;
	}
	return entry ? entry : add(table, name, own ?: language ?: table->language, why);
}

void
session_table_describe(struct session_table *table, struct buf *out)
{
	const struct table_entry *entry = session_table_find(table, table->language);

	buf_printf(out, "Cellar runs code in persistent notebook sessions, %s %s.",
	           table->options->flags[FLAG_KERNEL] ? "all in" : "by default in",
	           table->language);
	if (table->options->flags[FLAG_NO_PROTECT])
		buf_add_string(out, " The user has turned protection off: undo does not work, and "
		                    "a crash loses the variables.");
	if (!entry)
		return;
	const struct json *opened = entry->session.opened;

	buf_printf(out, " The workspace is %s.", text_of(opened, "workspace"));
	if (json_is_given(json_get(opened, "documents")))
		buf_printf(out,
		           " The user's documents are in %s, a folder for each; Python has "
		           "`await search(query, limit=10)` and `await list_documents()`.",
		           text_of(json_get(opened, "documents"), "path"));
	if (!json_equals(json_get(opened, "isolation"), "none"))
		buf_printf(
		    out, " Cells are in a sandbox, %s the network. Only the user can change that.",
		    json_equals(json_get(opened, "network"), "host") ? "with" : "without");
}
