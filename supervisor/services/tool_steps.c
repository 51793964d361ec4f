#include <errno.h>
#include <string.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/path.h"
#include "protocol/caps.h"
#include "protocol/json_write.h"
#include "protocol/secrets.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/config/grants.h"
#include "supervisor/config/settings.h"
#include "supervisor/kernel/worker.h"
#include "supervisor/local/answer.h"
#include "supervisor/local/kept_output.h"
#include "supervisor/local/lost_folders.h"
#include "supervisor/local/run.h"
#include "supervisor/local/runs.h"
#include "supervisor/permissions/authority.h"
#include "supervisor/plan/network.h"
#include "supervisor/sandbox/confinement.h"
#include "supervisor/services/tool_call.h"
#include "supervisor/services/tool_message.h"
#include "supervisor/services/tools.h"

/* Room in a frame for all but the result. */
#define RESPONSE_MARGIN (4 * KIB)

#define CUT_SHORT "the download was stopped"

static void parse_url(struct tool_call *call);
static void request_decision(struct tool_call *call);

static bool
is_awaited(const struct tool_call *call)
{
	return call->request || call->worker_call;
}

static void
set_failure(struct tool_call *call, enum error_code code, const char *message)
{
	call->code = code;
	replace_string(&call->message, xstrdup(message));
	replace_string(&call->errno_name, NULL);
}

/* Frees `why`. `number` is the errno behind it, or 0. */
static void
set_tool_failure(struct tool_call *call, struct buf *why, int number)
{
	set_failure(call, ERROR_TOOL_FAILED, buf_string(why));
	call->errno_name = xstrdup(number ? strerrorname_np(number) : NULL);
	buf_free(why);
}

static void
take_failure(struct tool_call *call, const struct json *reply)
{
	set_failure(call, reply_code(reply), reply_message(reply));
	if (call->code != ERROR_TOOL_FAILED)
		return;
	call->errno_name = xstrdup(json_string(json_get(json_get(reply, "error"), "errno")));
	/* The helper names the file relative to its folder. */
	if (call->private.path && call->is_running_tool && call->tool->target == TARGET_PATH)
		replace_string(&call->message, xasprintf("in the session's %s: %s",
		                                         call->private.path, call->message));
}

bool
tool_call_is_in_workspace(const struct tool_call *call)
{
	return !call->private.path && strcmp(call->root, "/") != 0;
}

static bool
is_outside_isolated_fork(const struct tool_call *call)
{
	return call->session->base.options.launch.is_isolated && !call->private.path &&
	       !tool_call_is_in_workspace(call);
}

static void
begin_op(struct buf *out, const char *op, const struct tool_call *call, const char *path)
{
	json_open(out, NULL, '{');
	json_put_string(out, "op", op);
	json_put_string(out, "root", call->root);
	json_put_string(out, "path", path);
	json_put_bool(out, "unconfined",
	              call->session->base.options.launch.isolation == ISOLATION_NONE);
	/* So that a path in a folder of the host's /tmp fails, and is not quietly made anew. */
	json_put_if_true(out, "needs_top", call->sandbox_folder >= 0);
}

static void
end_op(struct buf *op, const char *program, struct tool_call *call, reply_callback *done)
{
	bool is_own =
	    tool_call_is_in_workspace(call) || (call->private.path && call->sandbox_folder < 0);
	int mounts = is_own ? folder_mounts(call->session->folder) : -1;

	json_close(op, '}');
	call->helper_call = helper_call_start(
	    &(struct helper_call_plan){program, NULL, ERROR_TOOL_FAILED, done, call,
	                               .fd = call->sandbox_folder, .mounts = mounts},
	    op);
	buf_free(op);
}

static void
submit(struct buf *message, struct tool_call *call, reply_callback *done)
{
	json_close(message, '}');
	call->submission =
	    authority_submit(&call->session->base, message, tool_call_listener(call), done, call);
	buf_free(message);
}

static void
on_result_recorded(void *context, const struct json *reply)
{
	struct tool_call *call = context;

	call->submission = NULL;
	call->is_running_tool = false;
	if (reply_code(reply))
		set_failure(call, reply_code(reply), reply_message(reply));
	else if (!call->code && call->result.len == 0 && call->cut_by)
		set_failure(call, call->cut_by, CUT_SHORT);
	if (call->code || call->result.len > 0)
		tool_call_conclude(call);
	else
		parse_url(call);
}

/* A redirect has no result. Its URL is then decided on like a new call's. */
static void
on_tool_done(void *context, const struct json *reply)
{
	struct tool_call *call = context;
	const char *redirect = json_string(json_get(reply, "redirect"));
	const struct json *result = json_get(reply, "result");
	struct buf message = {0};

	call->helper_call = NULL;
	if (call->cut_by && !result)
		set_failure(call, call->cut_by, CUT_SHORT);
	else if (reply_code(reply))
		take_failure(call, reply);
	else if (redirect && ++call->redirects > MAX_REDIRECTS)
		set_failure(call, ERROR_TOOL_FAILED, "there are too many redirects");
	else if (redirect)
		replace_string(&call->url, xstrdup(redirect));
	else if (call->tool->derives_path)
		buf_printf(&call->result, "{\"path\":\"%s\"}", call->named);
	else
		json_put_value(&call->result, NULL, result);

	tool_message_begin(&message, "result", call);
	json_put_value(&message, "bytes", json_get(result, "bytes"));
	/* A redirect shows the session nothing, unless a failure goes on to quote its URL. */
	if (call->code ? call->redirects > 0 : !redirect)
		tool_message_put_seen(&message, call);
	submit(&message, call, on_result_recorded);
}

static void
put_saved_output(struct buf *op, struct run *run)
{
	struct field *last =
	    run->answer.traceback.given ? &run->answer.traceback : &run->answer.result;
	struct buf text = {0};

	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		capture_render(&run->output[stream], &text);
	if (last->given) {
		capture_render(&last->capture, &text);
		buf_add_char(&text, '\n');
	}
	json_put_text(op, "content", text.data, text.len);
	buf_free(&text);
}

static struct run *
saved_run(const struct tool_call *call)
{
	return runs_find(call->session, json_string(json_get(call->arguments, "run")));
}

static void
run_tool(struct tool_call *call)
{
	struct buf op = {0};

	call->is_running_tool = true;
	call->task.must_finish = call->tool->writes && call->tool->target == TARGET_PATH;
	if (call->tool->target == TARGET_URL) {
		begin_op(&op, "fetch", call, call->resolved);
		json_put_string(&op, "url", call->url);
		json_put_raw(&op, "addresses", call->addresses.data, call->addresses.len);
		json_put_integer(&op, "max_bytes", settings.download_mb * (int64_t)MIB);
		network_put_user_variables(&op, &call->session->base.options.access);
		json_put_seconds(&op, "seconds", settings.download_timeout);
		end_op(&op, "download", call, on_tool_done);
		return;
	}
	begin_op(&op, call->tool->derives_path ? "write_file" : call->tool->name, call,
	         call->resolved);
	json_put_integer(&op, "max_bytes",
	                 (int64_t)(max_frame_bytes(settings.max_output) - RESPONSE_MARGIN));
	if (call->tool->derives_path)
		put_saved_output(&op, saved_run(call));
	else
		JSON_FOREACH (argument, call->arguments)
			if (strcmp(json_key(argument), "path") != 0)
				json_put_member(&op, argument);
	end_op(&op, "files", call, on_tool_done);
}

/* Also brings the run's output back into memory, for put_saved_output(). */
static bool
has_its_run(struct tool_call *call)
{
	if (!call->tool->derives_path || (saved_run(call) && kept_output_load(saved_run(call))))
		return true;
	set_failure(call, ERROR_UNKNOWN_RUN, "the session has no such run, or no longer keeps it");
	return false;
}

/* What a cell's own call changes is that cell's. */
static bool
needs_span(const struct tool_call *call)
{
	return call->session->base.options.tracks_files && call->request && call->tool->writes &&
	       tool_call_is_in_workspace(call) && call->redirects == 0;
}

/* The run's output may have left memory meanwhile. */
static void
on_span_begun(struct span *span)
{
	struct tool_call *call = CONTAINER_OF(span, struct tool_call, span);

	if (has_its_run(call))
		run_tool(call);
	else
		tool_call_conclude(call);
}

static void
on_decided(void *context, const struct json *reply)
{
	struct tool_call *call = context;

	call->submission = NULL;
	call->may_wait = json_bool(json_get(reply, "needs_approval"), false);
	tool_call_pause_clock(call, call->may_wait);
	if (call->may_wait) {
		request_decision(call);
		return;
	}
	/* A refusal of our own comes back without its errno. */
	if (reply_code(reply) && reply_code(reply) != call->code)
		set_failure(call, reply_code(reply), reply_message(reply));
	if (call->code || !has_its_run(call)) {
		tool_call_conclude(call);
		return;
	}
	enum taint result_class = taint_named(json_string(json_get(reply, "result_class")));

	call->result_class = MAX(call->result_class, result_class);
	call->is_untrusted |= json_bool(json_get(reply, "result_untrusted"), false);
	buf_clear(&call->addresses);
	json_put_value(&call->addresses, NULL, json_get(reply, "addresses"));
	if (needs_span(call)) {
		call->span.listener = call->request;
		span_begin(&call->span, call->session, false, on_span_begun);
	} else {
		run_tool(call);
	}
}

/* A call that is refused already is submitted too, for the audit log. */
static void
request_decision(struct tool_call *call)
{
	struct buf message = {0};

	tool_message_begin(&message, "decision", call);
	json_put_bool(&message, "at_once", !call->may_wait);
	if (call->redirects > 0)
		tool_message_put_seen(&message, call);
	submit(&message, call, on_decided);
}

/* Returns whether to go on to the next step. */
static bool
take_reply(struct tool_call *call, const struct json *reply)
{
	call->helper_call = NULL;
	if (!is_awaited(call)) {
		tool_call_conclude(call);
		return false;
	}
	if (reply_code(reply) && !call->code)
		take_failure(call, reply);
	if (!call->code)
		return true;
	request_decision(call);
	return false;
}

static void
on_resolved(void *context, const struct json *reply)
{
	struct tool_call *call = context;

	if (!take_reply(call, reply))
		return;
	replace_string(&call->resolved, xstrdup(json_string(json_get(reply, "resolved")) ?: ""));
	request_decision(call);
}

static void
resolve_private(struct tool_call *call)
{
	struct strlist mounts = {0};
	struct buf op = {0};

	private_folder_list_mounts(call->session, &call->private, &mounts);
	begin_op(&op, "resolve_private", call, call->named);
	json_put_string(&op, "alias", call->private.path);
	json_put_strings(&op, "mounts", &mounts);
	end_op(&op, "files", call, on_resolved);
	strlist_free(&mounts);
}

static void
resolve_shared(struct tool_call *call)
{
	const struct launch *launch = &call->session->base.options.launch;
	char *alias = launch_path(launch, FOLDER_WORKSPACE);
	bool is_hosts = launch_host_workspace(launch) || !tool_call_is_in_workspace(call);
	struct buf op = {0};

	begin_op(&op, "resolve", call, call->relative);
	if (tool_call_is_in_workspace(call))
		json_put_string(&op, "alias", alias);
	json_open(&op, "hidden", '[');
	if (is_hosts)
		confinement_put_hidden(&op);
	json_close(&op, ']');
	json_open(&op, "read_only", '[');
	if (is_hosts)
		confinement_put_read_only(&call->session->base.options.access.read, &op);
	json_close(&op, ']');
	json_put_bool(&op, "system", !tool_call_is_in_workspace(call));
	if (tool_call_is_in_workspace(call) || launch->workspace)
		json_put_string(&op, "workspace",
		                tool_call_is_in_workspace(call) ? call->root : launch->workspace);
	if (is_outside_isolated_fork(call))
		json_put_any_string(&op, "copied", launch->workspace);
	json_put_bool(&op, "writes", call->tool->writes);
	end_op(&op, "files", call, on_resolved);
	free(alias);
}

static void
resolve(struct tool_call *call)
{
	(call->private.path ? resolve_private : resolve_shared)(call);
}

static void
on_parsed(void *context, const struct json *reply)
{
	struct tool_call *call = context;

	replace_string(&call->shown_url, xstrdup(json_string(json_get(reply, "url"))));
	replace_string(&call->host, xstrdup(json_string(json_get(reply, "host"))));
	if (take_reply(call, reply))
		resolve(call);
}

/* Uses the download helper's own parser, so that decision and fetch agree on the host. */
static void
parse_url(struct tool_call *call)
{
	struct buf op = {0};

	json_open(&op, NULL, '{');
	json_put_string(&op, "op", "parse");
	json_put_string(&op, "url", call->url);
	end_op(&op, "download", call, on_parsed);
}

/* A path in the workspace is resolved beneath the workspace, whether relative or absolute. */
static void
choose_root(struct tool_call *call)
{
	const struct launch *launch = &call->session->base.options.launch;
	char *alias = launch_path(launch, FOLDER_WORKSPACE);
	const char *rest = call->named;

	if (rest[0] != '/' || path_is_within(rest, alias)) {
		call->root = launch_host_path(launch, FOLDER_WORKSPACE);
		rest += rest[0] == '/' ? strlen(alias) : 0;
	} else {
		call->root = xstrdup("/");
	}
	call->relative = xstrdup(rest + strspn(rest, "/"));
	free(alias);
}

static void
check_workspace(struct tool_call *call)
{
	struct buf why = {0};

	if (!lost_folders_check_unmoved(call->session, &why))
		set_tool_failure(call, &why, 0);
	else if (!lost_folders_check_workspace(call->session, &why))
		set_tool_failure(call, &why, ENOENT);
}

/* The descriptor keeps the call to this sandbox, however long an approval takes. */
static void
open_sandbox_folder(struct tool_call *call)
{
	const struct worker *worker =
	    call->run && call->run->worker ? call->run->worker : call->session->worker;
	struct buf why = {0};

	errno = ESRCH;
	if (worker && worker_is_ready(worker))
		call->sandbox_folder = worker_open_folder(worker, call->private.path);
	if (call->sandbox_folder >= 0)
		return;
	int number = errno;

	fail(&why, "cannot open the session's %s: %s", call->private.path,
	     number == ESRCH ? "its kernel has just ended; try again" : strerror(number));
	set_tool_failure(call, &why, number);
}

static void
choose_private_root(struct tool_call *call)
{
	const struct private_folder *folder = &call->private;
	char *plain = path_normalize(call->named);
	const char *rest = plain + strlen(folder->path);

	call->root = folder->on_host
	                 ? launch_host_path(&call->session->base.options.launch, folder->on_host)
	                 : xstrdup(FD_PATH(HELPER_FD));
	call->relative = xstrdup(rest + (*rest == '/'));
	free(plain);
}

/* No grant can allow this, just as the fork's cells can write no path of the host's. */
static void
refuse_write_to_host(struct tool_call *call)
{
	char *workspace = launch_path(&call->session->base.options.launch, FOLDER_WORKSPACE);

	call->code = ERROR_FORBIDDEN;
	call->message = xasprintf("%s is a path on the host, which an isolated fork cannot write; "
	                          "its own workspace is %s",
	                          call->named, workspace);
	free(workspace);
}

/* Goes on once it is settled whether the path is in a private folder. */
static void
begin_in_folder(struct tool_call *call)
{
	(call->private.path ? choose_private_root : choose_root)(call);
	if (!call->code && call->tool->writes && is_outside_isolated_fork(call))
		refuse_write_to_host(call);
	if (!call->code && tool_call_is_in_workspace(call))
		check_workspace(call);
	if (!call->code && call->private.path && !call->private.on_host)
		open_sandbox_folder(call);

	if (call->tool->target == TARGET_URL) {
		call->url = xstrdup(json_string(json_get(call->arguments, "url")));
		parse_url(call);
	} else if (call->code || !has_its_run(call)) {
		request_decision(call);
	} else {
		resolve(call);
	}
}

static void
on_located(void *context, const struct json *reply)
{
	struct tool_call *call = context;

	call->submission = NULL;
	if (reply_code(reply))
		take_failure(call, reply);
	else if (json_bool(json_get(reply, "is_hosts"), true))
		replace_string(&call->private.path, NULL);
	begin_in_folder(call);
}

void
tool_call_begin(struct tool_call *call)
{
	call->has_begun = true;
	call->named = tool_path(call->tool, call->arguments);

	char *plain = path_normalize(call->named);
	struct buf message = {0};

	if (is_secret_path(call->named) || is_secret_path(plain)) {
		call->code = ERROR_SECRET_PATH;
		call->message = xasprintf("%s has the name of a secret, and no tool touches those",
		                          call->named);
	}
	/* Under namespaces the host has such paths too, and the grants say which is meant. */
	if (!call->code && private_folder_find(call->session, call->named, &call->private) &&
	    call->session->base.options.launch.isolation == ISOLATION_NAMESPACES) {
		json_open(&message, NULL, '{');
		json_put_string(&message, "event", "locate");
		json_put_string(&message, "path", plain);
		json_put_string(&message, "folder", call->private.path);
		submit(&message, call, on_located);
	} else {
		begin_in_folder(call);
	}
	free(plain);
}

void
tool_call_cut_short(struct tool_call *call, enum error_code code)
{
	if (call->tool->target != TARGET_URL)
		return;
	call->cut_by = code;
	if (call->helper_call)
		helper_call_cancel(call->helper_call);
}

void
tool_call_stop(struct tool_call *call)
{
	if (call->is_running_tool)
		tool_call_cut_short(call, ERROR_ABORTED);
	else if (call->helper_call)
		helper_call_cancel(call->helper_call);
	if (call->helper_call)
		return;
	if (call->submission)
		authority_withdraw(call->submission);
	tool_call_conclude(call);
}
