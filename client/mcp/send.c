/* Turns a tool call into a request. */
#include <inttypes.h>
#include <string.h>

#include "client/mcp/call.h"
#include "client/mcp/reply.h"
#include "common/alloc.h"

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
	static int64_t runs;
	struct session *session = &call->seat->session;
	struct buf *request = session_begin(session, "execute");
	double timeout = json_number(json_get(arguments, "timeout"), session->timeout);

	call->run = xasprintf("%s/%" PRId64, call->seat->name, ++runs);
	call->is_background = json_bool(json_get(arguments, "background"), false);
	pass(request, arguments, "code");
	json_put_string(request, "run", call->run);
	if (timeout >= 0)
		json_put_seconds(request, "timeout", timeout);
	if (call->is_background) {
		json_put_bool(request, "background", true);
	} else {
		json_put_bool(request, "protect", session->protection != PROTECTION_OFF);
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

/* As bytes, since a piece may end inside a character. */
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

static void
begin_file_tool(struct call *call, const struct json *arguments)
{
	struct buf *request = session_begin(&call->seat->session, "tool");

	json_put_string(request, "tool", mcp_tool_name(call->tool));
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

static bool
begin_request(struct call *call, const struct json *arguments, struct buf *why)
{
	struct session *session = &call->seat->session;

	switch (call->tool) {
	case MCP_EXECUTE:
		begin_execute(call, arguments);
		break;
	case MCP_WAIT:
		return call_begin_wait(call, arguments, why);
	case MCP_CANCEL:
		pass(session_begin(session, "cancel"), arguments, "run");
		break;
	case MCP_RESTART:
		session_begin(session, "restart");
		break;
	case MCP_UNDO:
		pass(session_begin(session, "undo"), arguments, "steps");
		break;
	default:
		begin_file_tool(call, arguments);
	}
	return true;
}

static struct seat *
find_seat_of_run(struct desk *desk, const char *run, struct buf *why)
{
	char *name = xstrndup(run, strcspn(run, "/"));
	struct seat *seat = *name ? desk_find(desk, name) : NULL;

	if (!seat)
		fail(why, "there is no run \"%.200s\"", run);
	free(name);
	return seat;
}

static struct seat *
find_seat(struct desk *desk, enum mcp_tool tool, const struct json *arguments, struct buf *why)
{
	const char *name = json_string(json_get(arguments, "session"));

	if (tool == MCP_WAIT || tool == MCP_CANCEL)
		return find_seat_of_run(desk, text_of(arguments, "run"), why);
	if (tool != MCP_EXECUTE && name && !desk_find(desk, name)) {
		fail(why, "there is no session %s; execute makes one", name);
		return NULL;
	}
	return desk_provide(desk, name, json_string(json_get(arguments, "language")), why);
}

bool
call_send(struct call *call, struct desk *desk, const struct json *arguments, struct buf *why)
{
	if (!(call->seat = find_seat(desk, call->tool, arguments, why)) ||
	    !begin_request(call, arguments, why))
		return false;
	call->request_id = connection_send(&call->seat->session.connection);
	return true;
}
