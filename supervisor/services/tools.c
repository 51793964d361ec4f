#include "supervisor/services/tools.h"

#include <string.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/random.h"
#include "protocol/json_write.h"
#include "supervisor/base/register.h"
#include "supervisor/kernel/worker_call.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/questions.h"
#include "supervisor/local/response.h"
#include "supervisor/local/run.h"
#include "supervisor/local/session.h"
#include "supervisor/services/tool_call.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/stream.h"

static void withdraw_from_cell(struct wait *wait);

struct request *
tool_call_listener(struct tool_call *call)
{
	return call->run ? stream_listener(&call->run->stream) : call->request;
}

void
tool_call_pause_clock(struct tool_call *call, bool paused)
{
	if (call->run && paused != call->has_paused_clock)
		(paused ? run_pause_clock : run_resume_clock)(call->run);
	call->has_paused_clock = paused;
}

/* Begins the cell's oldest waiting call, if there is room. */
static void
begin_next(struct run *run)
{
	struct tool_call *oldest = NULL;
	unsigned under_way = 0;
	struct wait *wait;

	LIST_FOREACH (wait, &run->waits, entry) {
		struct tool_call *call = CONTAINER_OF(wait, struct tool_call, wait);

		if (wait->withdraw == withdraw_from_cell && call->has_begun)
			under_way++;
		else if (wait->withdraw == withdraw_from_cell)
			oldest = call;
	}
	if (oldest && under_way < MAX_TOOL_CALLS_AT_ONCE)
		tool_call_begin(oldest);
}

static void
respond(struct tool_call *call)
{
	struct buf *out = response_begin(call->request);
	struct answer warnings = {0};

	json_put_raw(out, "result", call->result.data, call->result.len);
	span_put_changed(&call->span, out);
	answer_add_guards(&warnings, &call->span.warnings);
	if (call->tool->writes)
		git_guard_report(call->session, &call->session->git.told, &warnings);
	if (warnings.guards.len > 0)
		response_put_guards(out, &warnings);
	response_end(call->request);
	answer_free(&warnings);
}

static void
fail_request(struct tool_call *call)
{
	struct buf *out = failure_begin(call->request);

	error_put(out, call->code, call->message, strlen(call->message));
	json_put_any_string(out, "errno", call->errno_name);
	json_close(out, '}');
	response_end(call->request);
}

static void
fail_worker_call(struct tool_call *call)
{
	struct buf text = {0};

	buf_printf(&text, "%s: %s", error_name(call->code), call->message);
	if (call->errno_name) {
		buf_add_char(&text, '\0');
		buf_add_string(&text, call->errno_name);
	}
	worker_call_fail_with(call->worker_call, text.data, text.len);
	buf_free(&text);
}

static void
answer(struct tool_call *call)
{
	if (call->request && call->code)
		fail_request(call);
	else if (call->request)
		respond(call);
	else if (call->worker_call && call->code)
		fail_worker_call(call);
	else if (call->worker_call)
		worker_call_answer(call->worker_call, call->result.data, call->result.len);
}

static void
finish(struct tool_call *call)
{
	char *owned[] = {call->named,      call->root,        call->relative, call->resolved,
	                 call->url,        call->shown_url,   call->host,     call->message,
	                 call->errno_name, call->private.path};

	git_watch_cancel(&call->git_wait);
	span_abandon(&call->span);
	answer(call);
	if (call->request && call->is_immediate)
		immediate_end_task(call->session, &call->task);
	else if (call->request)
		lifecycle_end_task(call->session);
	if (call->run) {
		LIST_REMOVE(&call->wait, entry);
		begin_next(call->run);
	}
	session_release(&call->session->base);
	for (size_t i = 0; i < COUNT_OF(owned); i++)
		free(owned[i]);
	fd_close(&call->sandbox_folder);
	json_free(call->fields);
	buf_free(&call->result);
	buf_free(&call->addresses);
	span_free(&call->span);
	free(call);
}

static void
on_git_checked(struct git_wait *wait)
{
	finish(CONTAINER_OF(wait, struct tool_call, git_wait));
}

static void
on_span_ended(struct span *span)
{
	tool_call_conclude(CONTAINER_OF(span, struct tool_call, span));
}

/* What a cell's own call changes is told when that cell ends. */
void
tool_call_conclude(struct tool_call *call)
{
	bool has_written = call->request && !call->code && call->tool->writes;

	if (has_written && call->span.number)
		span_end(&call->span, on_span_ended);
	else if (!has_written || !git_guard_check(call->session, &call->git_wait, on_git_checked))
		finish(call);
}

static void
withdraw_from_cell(struct wait *wait)
{
	struct tool_call *call = CONTAINER_OF(wait, struct tool_call, wait);

	LIST_REMOVE(wait, entry);
	worker_call_fail(call->worker_call, "aborted: the cell has ended");
	call->worker_call = NULL;
	call->run = NULL;
	tool_call_stop(call);
}

static void
abort_request(struct task *task, enum error_code code, const char *message)
{
	struct tool_call *call = CONTAINER_OF(task, struct tool_call, task);

	request_fail(call->request, code, "%s", message);
	call->request = call->span.listener = NULL;
	tool_call_stop(call);
}

static void
interrupt_request(struct task *task)
{
	struct tool_call *call = CONTAINER_OF(task, struct tool_call, task);
	struct local_session *session = call->session;

	/* The response must say what became of the file, so wait for a tool that has started. */
	if (call->is_running_tool || call->git_wait.done || span_is_ending(&call->span)) {
		tool_call_cut_short(call, ERROR_INTERRUPTED);
		return;
	}
	abort_request(task, ERROR_INTERRUPTED, "interrupted");
	lifecycle_end_task(session);
}

/* Takes over `fields`, except when returning NULL. */
static struct tool_call *
create(struct local_session *session, struct json *fields, struct buf *why)
{
	const struct tool *tool = tool_find(json_string(json_get(fields, "tool")) ?: "", why);
	const struct json *arguments = json_get(fields, "arguments");

	if (!tool || !tool_check_arguments(tool, arguments, why))
		return NULL;
	struct tool_call *call = xcalloc(1, sizeof(*call));

	*call = (struct tool_call){
	    .session = session,
	    .fields = fields,
	    .tool = tool,
	    .arguments = arguments,
	    .task = {.abort = abort_request, .interrupt = interrupt_request},
	    .wait.withdraw = withdraw_from_cell,
	    .sandbox_folder = -1,
	};
	random_hex(call->id, sizeof(call->id));
	session_retain(&session->base);
	return call;
}

struct task *
tools_start(struct local_session *session, struct request *request)
{
	struct buf why = {0};
	struct tool_call *call = create(session, request->frame, &why);

	if (!call) {
		request_fail(request, ERROR_BAD_REQUEST, "%s", buf_string(&why));
		buf_free(&why);
		return NULL;
	}
	call->is_immediate = request_is_immediate(request);
	/* The call may outlast its request. */
	request->frame = NULL;
	call->request = request;
	tool_call_begin(call);
	return &call->task;
}

bool
tools_need_kernel(const struct request *request)
{
	const struct local_session *session =
	    local_session_of(registry_find(request_string(request, "session")));
	const char *path = json_string(json_get(request_field(request, "arguments"), "path"));
	struct private_folder folder;

	if (!session || !path || !private_folder_find(session, path, &folder))
		return false;
	free(folder.path);
	return !folder.on_host;
}

static void
take_worker_call(struct run *run, struct worker_call *worker_call)
{
	struct buf why = {0};
	struct json *fields = worker_call_parse(worker_call, &why);
	struct tool_call *call = fields ? create(run->session, fields, &why) : NULL;

	if (!call) {
		worker_call_fail(worker_call, "bad_request: %s", buf_string(&why));
		json_free(fields);
		buf_free(&why);
		return;
	}
	call->run = run;
	call->worker_call = worker_call;
	LIST_INSERT_HEAD(&run->waits, &call->wait, entry);
	begin_next(run);
}

REGISTER(tool, questions_register(WORKER_CALL_TOOL, take_worker_call));
