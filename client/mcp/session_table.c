#include "client/mcp/session_table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/connect.h"
#include "client/console.h"
#include "client/languages.h"
#include "client/new_session.h"
#include "client/publish.h"
#include "client/signals.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

static const char *
language_of(const struct table_entry *entry)
{
	return text_of(entry->opened, "language");
}

static void
clear_entry(struct table_entry *entry)
{
	open_request_free(&entry->asked);
	json_free(entry->opened);
	*entry = (struct table_entry){0};
}

static bool
connect_once(struct session_table *table, const char *python)
{
	if (!table->is_connected) {
		table->is_connected =
		    connect_for_opening(&table->connection, table->options, python);
		table->connection.options = table->options;
		table->connection.take_other = table->take_frame;
	}
	return table->is_connected;
}

/* `other` is the session whose sandbox to join, or NULL. */
static void
ask_to_open(struct table_entry *entry, const struct open_request *request,
            const struct table_entry *other)
{
	open_request_free(&entry->asked);
	open_request_copy(&entry->asked, request);
	entry->asked.share = other ? text_of(other->opened, "session") : NULL;
	json_free(entry->opened);
	entry->opened = new_session_ask(&entry->asked, &entry->table->connection, false);
}

/* Any session that is still alive leads to the sandbox. Returns whether that settled the `open`. */
static bool
join_sandbox(struct table_entry *entry, const struct open_request *request)
{
	struct session_table *table = entry->table;

	for (size_t i = 0; table->is_shared && i < MAX_MCP_SESSIONS; i++) {
		if (!table->entries[i].name[0])
			continue;
		ask_to_open(entry, request, &table->entries[i]);
		if (has_error_code(entry->opened, ERROR_UNSUPPORTED)) {
			notify("the %s kernel cannot join the sandbox of the other sessions, so it "
			       "has its own /tmp, $HOME, localhost and processes",
			       request->kernel);
			return false;
		}
		if (!has_error_code(entry->opened, ERROR_NO_SESSION))
			return true;
	}
	return false;
}

static bool
open_with_flags(struct session_table *table, struct table_entry *entry, const char *language)
{
	struct open_request request;
	bool ok = open_request_read(&request, table->options, language) &&
	          connect_once(table, request.interpreter);

	request.kernel = request.kernel ?: language;
	if (language && strcmp(language, DEFAULT_KERNEL) != 0)
		request.shell = SHELL_UNSAID;
	if (!request.tracking && !table->options->flags[FLAG_NO_TRACK_FILES])
		request.tracking = TRACKING_IF_POSSIBLE;
	request.has_no_time_limits = request.hide_nested_env = true;
	ok = ok && open_request_fit(&request, &table->connection);
	entry->table = table;
	if (ok && !join_sandbox(entry, &request))
		ask_to_open(entry, &request, NULL);
	open_request_free(&request);
	return ok && connection_succeeded(&table->connection, entry->opened);
}

/* Every session would repeat most of them. */
static void
keep_new_notices(struct session_table *table, struct buf *said)
{
	struct strlist lines = {0};

	strlist_split(&lines, buf_string(said), said->len, '\n');
	for (size_t i = 0; i < lines.count; i++) {
		const char *notice = lines.items[i] + strlen(CONSOLE_PREFIX);

		if (strlist_contains(&table->notices, notice))
			continue;
		strlist_add(&table->notices, notice);
		console_lines(ERR, STYLE_NOTICE, lines.items[i], strlen(lines.items[i]));
	}
	strlist_free(&lines);
}

/* Sessions that are kept apart would each want the same ports, so the first has them. */
static void
publish(struct session_table *table, const struct table_entry *entry)
{
	struct buf said = {0};
	struct strlist lines = {0};

	console_divert_notices(&said);
	publish_what_is_possible(&table->connection, text_of(entry->opened, "session"),
	                         table->options);
	console_divert_notices(NULL);
	strlist_split(&lines, buf_string(&said), said.len, '\n');
	for (size_t i = 0; i < lines.count; i++)
		strlist_add(&table->ports, lines.items[i] + strlen(CONSOLE_PREFIX));
	keep_new_notices(table, &said);
	strlist_free(&lines);
	buf_free(&said);
}

/* A NULL language means the kernel that the flags name. */
static bool
open_session(struct session_table *table, struct table_entry *entry, const char *language)
{
	struct buf said = {0};

	console_divert_notices(&said);
	bool ok = open_with_flags(table, entry, language);
	if (ok)
		response_warn(entry->opened);
	console_divert_notices(NULL);
	keep_new_notices(table, &said);
	buf_free(&said);
	if (ok && table->ports.count == 0)
		publish(table, entry);
	entry->generation = json_integer(json_get(entry->opened, "generation"), 0);
	if (!ok)
		clear_entry(entry);
	return ok;
}

bool
session_table_open(struct session_table *table)
{
	struct table_entry *entry = &table->entries[0];

	if (!open_session(table, entry, NULL))
		return false;
	snprintf(table->language, sizeof(table->language), "%s", language_of(entry));
	snprintf(entry->name, sizeof(entry->name), "%s", table->language);
	table->is_shared = connection_has_feature(&table->connection, "share") &&
	                   !json_equals(json_get(entry->opened, "isolation"), "backend");
	signals_catch_stops();
	return true;
}

void
session_table_disconnect(struct session_table *table)
{
	for (size_t i = 0; i < MAX_MCP_SESSIONS; i++)
		clear_entry(&table->entries[i]);
	if (table->is_connected)
		connection_close(&table->connection);
	table->is_connected = false;
	strlist_free(&table->ports);
}

void
session_table_close(struct session_table *table)
{
	session_table_disconnect(table);
	strlist_free(&table->notices);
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

struct buf *
session_table_begin(struct table_entry *entry, const char *type)
{
	struct buf *request = connection_begin(&entry->table->connection, type);

	json_put_string(request, "session", text_of(entry->opened, "session"));
	return request;
}

char *
session_table_name_run(const struct table_entry *entry)
{
	static int64_t runs;

	return xasprintf("%s/%" PRId64, entry->name, ++runs);
}

const char *
session_table_why_untracked(const struct session_table *table)
{
	if (table->options->flags[FLAG_NO_TRACK_FILES])
		return "the user has given this MCP server --no-track-files";
	if (!connection_has_feature(&table->connection, "track_files"))
		return "that" NEEDS_NEWER_SUPERVISOR;
	return "the kernel's backend refuses that; the user may have to upgrade Cellar there";
}

void
session_table_tell(struct session_table *table, struct buf *notes)
{
	while (table->told < table->notices.count)
		buf_printf(notes, "[%s]\n", table->notices.items[table->told++]);
}
