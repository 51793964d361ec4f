/* Turns a tool call into a request. The tool `wait` attaches until it has something to answer. */
#include <string.h>

#include "client/mcp/call.h"
#include "client/mcp/reply.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/path.h"
#include "protocol/json_write.h"

/* The longest character, so that every piece of a text makes progress. */
#define LEAST_PIECE_BYTES 4

static void
pass(struct buf *request, const struct json *arguments, const char *key)
{
	if (json_is_given(json_get(arguments, key)))
		json_put_value(request, key, json_get(arguments, key));
}

static void
begin_execute(struct call *call, const struct json *arguments)
{
	const struct options *options = call->entry->table->options;
	const char *flag = options->flags[FLAG_TIMEOUT];
	struct buf *request = session_table_begin(call->entry, "execute");
	double timeout =
	    json_number(json_get(arguments, "timeout"), flag ? strtod(flag, NULL) : -1);

	call->run = session_table_name_run(call->entry);
	call->is_background = json_bool(json_get(arguments, "background"), false);
	pass(request, arguments, "code");
	json_put_string(request, "run", call->run);
	if (timeout >= 0)
		json_put_seconds(request, "timeout", timeout);
	if (call->is_background) {
		json_put_bool(request, "background", true);
	} else {
		json_put_bool(request, "protect", !options->flags[FLAG_NO_PROTECT]);
		json_put_bool(request, "stream", call->progress_token);
	}
}

static bool
has_image_name(const char *path)
{
	static const char *const suffixes[] = {".png", ".jpg", ".jpeg", ".gif", ".webp"};
	const char *suffix = strrchr(path, '.');

	for (size_t i = 0; suffix && i < COUNT_OF(suffixes); i++)
		if (strcasecmp(suffix, suffixes[i]) == 0)
			return true;
	return false;
}

/* Reads bytes and not text, since a piece may end inside a character. */
static void
put_reading(struct call *call, struct buf *request, const struct json *arguments)
{
	int64_t most = (int64_t)(has_image_name(text_of(arguments, "path"))
	                             ? MAX_IMAGE_CHARS / 4 * 3
	                             : MAX(call->max_chars, LEAST_PIECE_BYTES));

	call->offset = json_integer(json_get(arguments, "offset"), 0);
	pass(request, arguments, "path");
	json_put_string(request, "encoding", "base64");
	json_put_integer(request, "offset", call->offset);
	json_put_integer(request, "length",
	                 MIN(json_integer(json_get(arguments, "length"), most), most));
}

static bool
is_outside(const char *path, const char *workspace)
{
	char *whole = path_absolute(workspace, path);

	replace_string(&whole, path_normalize(whole));
	bool is_within = path_is_within(whole, workspace);
	free(whole);
	return !is_within;
}

static void
begin_file_tool(struct call *call, const struct json *arguments)
{
	struct buf *request = session_table_begin(call->entry, "tool");

	call->leaves_workspace =
	    is_outside(text_of(arguments, "path"), text_of(call->entry->opened, "workspace"));
	json_put_string(request, "tool", mcp_tool_name(call->tool));
	json_put_if_true(request, "immediate", call->is_immediate);
	json_open(request, "arguments", '{');
	if (call->tool == MCP_READ_FILE) {
		put_reading(call, request, arguments);
	} else {
		json_put_string(request, "path", json_string(json_get(arguments, "path")) ?: ".");
		pass(request, arguments, "content");
		pass(request, arguments, "append");
		pass(request, arguments, "old");
		pass(request, arguments, "new");
	}
	json_close(request, '}');
}

static void
begin_attach(struct call *call, double seconds)
{
	struct buf *request = session_table_begin(call->entry, "attach");

	json_put_string(request, "run", call->wait.run);
	json_put_integer(request, "from", call->wait.from);
	json_put_seconds(request, "wait", seconds);
}

static bool
begin_wait(struct call *call, const struct json *arguments, struct buf *why)
{
	const char *cursor = json_string(json_get(arguments, "cursor"));
	double timeout = json_number(json_get(arguments, "timeout"), DEFAULT_WAIT_SECONDS);
	struct wait *wait = &call->wait;

	wait->run = xstrdup(text_of(arguments, "run"));
	wait->deadline = clock_now() + timeout;
	if (cursor && !(wait->page = page_new(wait->run, cursor, &call->displays)))
		return fail(why, "\"cursor\" must be \"%s\", or one that wait gave for this run",
		            FIRST_CURSOR);
	wait->from = cursor ? wait->page->seq : 0;
	/* What the run has written already may fill the page, and then there is no need to wait. */
	wait->is_catching_up = cursor && timeout > 0;
	begin_attach(call, wait->is_catching_up ? 0 : timeout);
	return true;
}

/* The oldest frame that the run still has, if the response says that others are gone; or 0. */
static int64_t
first_kept(const struct json *response)
{
	static const char mark[] = "before seq ";
	const char *found = strstr(text_of(json_get(response, "error"), "message"), mark);

	if (!found || !has_error_code(response, ERROR_LIMIT) || json_get(response, "exit_code"))
		return 0;
	return strtoll(found + strlen(mark), NULL, 10);
}

void
call_wait_count_frame(struct call *call, const struct json *frame)
{
	struct wait *wait = &call->wait;
	int64_t seq = json_integer(json_get(frame, "seq"), -1);

	if (seq < wait->from || seq == INT64_MAX)
		return;
	if (seq > wait->from)
		wait->has_lost_frames |= page_skip_to(wait->page, seq);
	wait->from = seq + 1;
}

bool
call_wait_again(struct call *call, const struct json *response)
{
	struct wait *wait = &call->wait;
	int64_t first = first_kept(response);

	if (first > wait->from) {
		wait->from = first;
		wait->has_lost_frames |= !wait->page || page_skip_to(wait->page, first);
	} else if (wait->is_catching_up && !wait->page->is_full &&
	           json_equals(json_get(response, "state"), "running")) {
		wait->from = wait->page->seq;
		wait->is_catching_up = false;
	} else {
		return false;
	}
	begin_attach(call, wait->is_catching_up ? 0 : MAX(wait->deadline - clock_now(), 0));
	call->request_id = connection_send(&call->entry->table->connection);
	return true;
}

static bool
check_tracked(const struct table_entry *entry, const char *what, struct buf *why)
{
	return json_bool(json_get(entry->opened, "track_files"), false) ||
	       fail(why, "%s, since files are not tracked: %s", what,
	            session_table_why_untracked(entry->table));
}

static bool
begin_undo(struct call *call, const struct json *arguments, struct buf *why)
{
	struct session_table *table = call->entry->table;
	bool has_files = json_bool(json_get(arguments, "files"), false);

	/* The sessions share their files, so the last cell is meant, whichever ran it. */
	if (has_files && !json_is_given(json_get(arguments, "session")) && table->last_to_run[0])
		call->entry = session_table_find(table, table->last_to_run) ?: call->entry;
	if (has_files && !check_tracked(call->entry, "nothing was undone", why))
		return false;

	struct buf *request = session_table_begin(call->entry, "undo");

	pass(request, arguments, "steps");
	json_put_if_true(request, "files", has_files);
	return true;
}

static bool
begin_diff(struct call *call, const struct json *arguments, struct buf *why)
{
	const struct session_table *table = call->entry->table;
	bool is_for_all = !json_is_given(json_get(arguments, "session"));

	if (!check_tracked(call->entry, "there is no diff", why))
		return false;

	struct buf *request = session_table_begin(call->entry, "changes");

	call->offset = json_integer(json_get(arguments, "offset"), 0);
	json_put_bool(request, "patch", true);
	json_put_if_true(request, "shared", is_for_all && table->is_shared);
	for (size_t i = 0; is_for_all && i < MAX_MCP_SESSIONS; i++) {
		const struct table_entry *other = &table->entries[i];

		if (other->name[0] && other != call->entry && !other->asked.share)
			buf_printf(&call->notes,
			           "[the session %s is kept apart; name it to see its changes]\n",
			           other->name);
	}
	return true;
}

static bool
begin_request(struct call *call, const struct json *arguments, struct buf *why)
{
	switch (call->tool) {
	case MCP_EXECUTE:
		if (!json_bool(json_get(arguments, "background"), false))
			memcpy(call->entry->table->last_to_run, call->entry->name,
			       sizeof(call->entry->name));
		begin_execute(call, arguments);
		break;
	case MCP_WAIT:
		return begin_wait(call, arguments, why);
	case MCP_CANCEL:
		pass(session_table_begin(call->entry, "cancel"), arguments, "run");
		break;
	case MCP_RESTART:
		session_table_begin(call->entry, "restart");
		break;
	case MCP_UNDO:
		return begin_undo(call, arguments, why);
	case MCP_DIFF:
		return begin_diff(call, arguments, why);
	default:
		begin_file_tool(call, arguments);
	}
	return true;
}

static struct table_entry *
find_session_of_run(struct session_table *table, const char *run, struct buf *why)
{
	char *name = xstrndup(run, strcspn(run, "/"));
	struct table_entry *entry = *name ? session_table_find(table, name) : NULL;

	if (!entry)
		fail(why, "there is no run \"%.200s\"", run);
	free(name);
	return entry;
}

struct table_entry *
call_find_session(struct session_table *table, enum mcp_tool tool, const struct json *arguments,
                  struct buf *why)
{
	const char *name = json_string(json_get(arguments, "session"));

	if (tool == MCP_WAIT || tool == MCP_CANCEL || tool == MCP_SEND)
		return find_session_of_run(table, text_of(arguments, "run"), why);
	if (tool != MCP_EXECUTE && tool != MCP_START && name && !session_table_find(table, name)) {
		fail(why, "there is no session %s; execute makes one", name);
		return NULL;
	}
	return session_table_find_or_open(table, name, json_string(json_get(arguments, "language")),
	                                  why);
}

bool
call_send(struct call *call, const struct json *arguments, struct buf *why)
{
	if (!begin_request(call, arguments, why))
		return false;
	call->request_id = connection_send(&call->entry->table->connection);
	return true;
}
