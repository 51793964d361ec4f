#include "supervisor/services/tool_message.h"

#include <string.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/json_write.h"

/* Writes a path in both forms that grants match: absolute, and relative to the workspace. */
static void
put_path(struct buf *out, const char *key, const char *workspace_key, const struct tool_call *call,
         const char *relative)
{
	const char *workspace = call->session->base.options.launch.workspace;

	/* An isolated fork's copy goes by the path that its cells see. */
	if (tool_call_is_in_workspace(call) && !workspace)
		workspace = call->root;

	char *joined =
	    path_absolute(tool_call_is_in_workspace(call) ? workspace : call->root, relative);
	char *path = path_normalize(joined);

	json_put_string(out, key, path);
	if (workspace && path_is_within(path, workspace))
		json_put_string(out, workspace_key,
		                path + MIN(strlen(workspace) + 1, strlen(path)));
	free(joined);
	free(path);
}

/* The same for a path in a private folder. */
static void
put_session_path(struct buf *out, const char *key, const struct tool_call *call,
                 const char *relative)
{
	char *joined = path_absolute(call->private.granted, relative),
	     *path = path_normalize(joined);

	json_put_string(out, key, path);
	free(joined);
	free(path);
}

void
tool_message_put_seen(struct buf *out, const struct tool_call *call)
{
	json_open(out, "seen", '{');
	json_put_string(out, "taint", taint_names[call->result_class]);
	json_put_bool(out, "untrusted", call->is_untrusted);
	json_close(out, '}');
}

/* The file that links lead to, or NULL if that is the named file. For free(3). */
static char *
find_real_file(const struct tool_call *call)
{
	char *named = path_normalize(call->relative), *real = NULL;

	if (strcmp(*named ? named : ".", call->resolved) != 0)
		real = tool_call_is_in_workspace(call)
		           ? xstrdup(call->resolved)
		           : path_absolute(call->private.path ?: call->root, call->resolved);
	free(named);
	return real;
}

void
tool_message_begin(struct buf *out, const char *event, const struct tool_call *call)
{
	bool is_url = call->tool->target == TARGET_URL;
	char *real = call->resolved ? find_real_file(call) : NULL;

	json_open(out, NULL, '{');
	json_put_string(out, "event", event);
	json_put_string(out, "call", call->id);
	json_put_string(out, "tool", call->tool->name);
	json_put_string(out, "target", !is_url ? call->named : call->shown_url ?: "(not a usable URL)");
	if (call->resolved && call->private.path) {
		put_session_path(out, "session_path", call, call->resolved);
		put_session_path(out, "named_session_path", call, call->relative);
	} else if (call->resolved) {
		put_path(out, "path", "in_workspace", call, call->resolved);
		put_path(out, "named_path", "named_in_workspace", call, call->relative);
	}
	if (is_url)
		json_put_string(out, "host", call->host);
	if (is_url || real)
		json_put_string(out, "destination", real ?: call->named);
	free(real);
	if (call->code) {
		json_open(out, "error", '{');
		error_put(out, call->code, call->message, strlen(call->message));
		json_close(out, '}');
	}
}
