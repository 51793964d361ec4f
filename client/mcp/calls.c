#include "client/mcp/calls.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "client/console.h"
#include "client/mcp/reply.h"
#include "client/render.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/utf8.h"

/* A silent cell reports progress too, since some hosts restart their timeout on progress. */
#define LEAST_PROGRESS_SECONDS 0.2
#define MOST_PROGRESS_SECONDS 5.0
#define MAX_PROGRESS_CHARS 200

/* Calls that come closer together than this are taken for one turn of the model's. */
#define SAME_TURN_SECONDS 1.0

void
calls_init(struct calls *calls, size_t max_chars)
{
	*calls = (struct calls){.max_chars = max_chars};
	TAILQ_INIT(&calls->processes);
	TAILQ_INIT(&calls->list);
}

static void
end(struct calls *calls, struct call *call)
{
	TAILQ_REMOVE(&calls->list, call, link);
	calls->count--;
	free(call->caller.id);
	free(call->run);
	free(call->wait.run);
	page_free(call->wait.page);
	process_call_free(call);
	free(call->progress_token);
	displays_free(&call->displays);
	buf_free(&call->notes);
	buf_free(&call->newest_line);
	free(call);
}

static bool
only_reads(const struct call *call)
{
	return call->tool == MCP_READ_FILE || call->tool == MCP_LIST_DIR;
}

static bool
is_on_process(const struct call *call)
{
	return call->on_process.arguments;
}

/* Whether later calls may depend on what it does to files. */
static bool
has_place_in_queue(const struct call *call)
{
	return !only_reads(call) && call->tool != MCP_WAIT && call->tool != MCP_DIFF &&
	       !is_on_process(call);
}

/*
 * A read passes cells from an earlier turn, since the model is then looking at work in progress. It
 * passes nothing else that can change files. A write keeps its place, or a later cell could pass
 * it.
 */
static bool
may_pass_queue(const struct calls *calls, const struct call *reader)
{
	const struct call *call;
	bool is_behind_cell = false;

	TAILQ_FOREACH (call, &calls->list, link) {
		if (call->entry != reader->entry || !has_place_in_queue(call))
			continue;
		if (call->tool != MCP_EXECUTE || reader->began - call->began < SAME_TURN_SECONDS)
			return false;
		is_behind_cell = true;
	}
	return is_behind_cell &&
	       connection_has_feature(&reader->entry->table->connection, "immediate");
}

static bool
send_call(struct calls *calls, struct call *call, struct session_table *table,
          const struct json *arguments, struct buf *why)
{
	if (!(call->entry = call_find_session(table, call->tool, arguments, why)))
		return false;
	call->began = clock_now();

	struct process *process = processes_find(&calls->processes, text_of(arguments, "run"));
	bool has_cursor = json_is_given(json_get(arguments, "cursor"));

	if (call->tool == MCP_START || call->tool == MCP_SEND || (process && !has_cursor))
		return process_call_init(call, &calls->processes, process, arguments, why);
	if (json_is_given(json_get(arguments, "until")))
		return fail(why,
		            "\"until\" is for a process that start has given, without a cursor");
	call->is_immediate = only_reads(call) && may_pass_queue(calls, call);
	return call_send(call, arguments, why);
}

void
calls_start(struct calls *calls, struct session_table *table, const struct mcp_message *message)
{
	struct buf why = {0};

	if (calls->count == MAX_CALLS) {
		reply_text(&message->caller, true, "%d calls are under way, which is the limit",
		           MAX_CALLS);
		return;
	}
	struct call *call = xcalloc(1, sizeof(*call));

	*call = (struct call){
	    .caller = {xstrdup(message->caller.id), message->caller.is_stateless},
	    .tool = message->tool,
	    .max_chars = calls->max_chars,
	    .displays.max_chars = calls->max_chars,
	    .progress_token = xstrdup(message->progress_token),
	    .progress_sent = clock_now(),
	    .progress_due = clock_now() + MOST_PROGRESS_SECONDS,
	};
	TAILQ_INSERT_TAIL(&calls->list, call, link);
	calls->count++;
	if (!send_call(calls, call, table, message->arguments, &why)) {
		reply_text(&call->caller, true, "%s", buf_string(&why));
		end(calls, call);
	}
	buf_free(&why);
}

void
calls_cancel(struct calls *calls, const char *id)
{
	struct call *call;

	TAILQ_FOREACH (call, &calls->list, link)
		if (strcmp(call->caller.id, id) == 0)
			break;
	if (!call)
		return;
	if (call->tool == MCP_START && call->on_process.process)
		call->on_process.process->end_is_known = true;
	if (call->run) {
		json_put_string(session_table_begin(call->entry, "cancel"), "run", call->run);
		connection_send(&call->entry->table->connection);
	}
	end(calls, call);
}

static void
schedule_progress(struct call *call)
{
	call->progress_due = call->progress_sent + LEAST_PROGRESS_SECONDS;
}

static void
keep_newest_line(struct call *call, const struct json *text, bool sends_once)
{
	struct buf lines = {0};

	render_text(&lines, text);
	while (lines.len > 0 && lines.data[lines.len - 1] == '\n')
		buf_truncate(&lines, lines.len - 1);
	if (lines.len > 0) {
		const char *newline = memrchr(lines.data, '\n', lines.len);

		buf_consume(&lines, newline ? (size_t)(newline + 1 - lines.data) : 0);
		buf_clear(&call->newest_line);
		buf_add(&call->newest_line, lines.data,
		        utf8_offset(lines.data, lines.len, MAX_PROGRESS_CHARS));
		call->sends_line_once = sends_once;
		schedule_progress(call);
	}
	buf_free(&lines);
}

/* Only the operator may approve, and the operator cannot connect to a private supervisor. */
static void
await_approval(struct call *call, const struct json *frame)
{
	struct connection *connection = &call->entry->table->connection;
	int64_t approval = json_integer(json_get(frame, "approval"), 0);

	if (connection->child) {
		buf_printf(&call->notes,
		           "[%s needs the user's approval, which takes a running "
		           "supervisor: see `cellar socket`]\n",
		           text_of(frame, "tool"));
		json_put_integer(connection_begin(connection, "deny"), "approval", approval);
		connection_send(connection);
		return;
	}
	buf_clear(&call->newest_line);
	buf_printf(&call->newest_line, "waiting for `cellar approve %" PRId64 "`: %.200s %.200s",
	           approval, text_of(frame, "tool"), text_of(frame, "target"));
	call->sends_line_once = false;
	notify("%s", buf_string(&call->newest_line));
	schedule_progress(call);
}

static void
take_output_of_process(struct calls *calls, const struct process *process, const struct json *frame)
{
	struct call *call;

	TAILQ_FOREACH (call, &calls->list, link) {
		if (call->on_process.process != process)
			continue;
		if (call->progress_token)
			keep_newest_line(call, json_get(frame, "text"), false);
		process_call_search(call);
	}
}

static void
take_response(struct calls *calls, struct call *call, const struct json *response)
{
	if (is_on_process(call)) {
		process_call_take_response(call, response);
		if (call->on_process.step == STEP_ANSWERED)
			end(calls, call);
		return;
	}
	if (call->tool == MCP_WAIT && call_wait_again(call, response))
		return;
	if (call->tool == MCP_EXECUTE)
		processes_tell_news(&calls->processes, response, &call->notes);
	if (call->tool == MCP_RESTART)
		processes_tell_running(&calls->processes, call->entry, &call->notes);
	call_answer(call, response);
	end(calls, call);
}

void
calls_take_frame(struct calls *calls, const struct json *frame)
{
	const struct json *type = json_get(frame, "type");
	int64_t request_id = json_integer(json_get(frame, "id"), -1);
	const struct process *process = processes_take_frame(&calls->processes, frame);
	struct call *call;

	if (process) {
		take_output_of_process(calls, process, frame);
		return;
	}
	TAILQ_FOREACH (call, &calls->list, link)
		if (call->request_id == request_id)
			break;
	if (!call)
		return;
	if (call->wait.page)
		call_wait_count_frame(call, frame);
	if (json_equals(type, "response")) {
		take_response(calls, call, frame);
	} else if (json_equals(type, "stream")) {
		if (call->progress_token)
			keep_newest_line(call, json_get(frame, "text"), false);
		if (call->wait.page)
			page_take(call->wait.page, frame);
	} else if (json_equals(type, "display") || json_equals(type, "clear_output")) {
		if (call->wait.page)
			page_take(call->wait.page, frame);
		else
			displays_take(&call->displays, frame);
	} else if (json_equals(type, "progress")) {
		keep_newest_line(call, json_get(frame, "message"), true);
	} else if (json_equals(type, "pending_approval")) {
		await_approval(call, frame);
	}
}

void
calls_fail(struct calls *calls, const char *why)
{
	for (struct call *call = TAILQ_FIRST(&calls->list), *next; call; call = next) {
		next = TAILQ_NEXT(call, link);
		reply_text(&call->caller, true, "%s", why);
		end(calls, call);
	}
	while (!TAILQ_EMPTY(&calls->processes))
		processes_remove(&calls->processes, TAILQ_FIRST(&calls->processes));
}

/* Gives the time of the next report. */
static double
report_progress(struct call *call)
{
	double now = clock_now();

	if (!call->progress_token)
		return INFINITY;
	if (call->progress_due <= now) {
		reply_progress(call->progress_token, ++call->progress_count,
		               buf_string(&call->newest_line));
		if (call->sends_line_once)
			buf_clear(&call->newest_line);
		call->progress_sent = now;
		call->progress_due = now + MOST_PROGRESS_SECONDS;
	}
	return call->progress_due;
}

/*
 * When a call about a process may begin. A `spawn` acts at once, so `start` itself waits for
 * earlier calls that change files, and for a cell until that is from an earlier turn. Each `send`
 * waits for the process's earlier input to be answered, so that its result has its own output.
 */
static double
turn_of(const struct calls *calls, const struct call *held)
{
	double turn = 0;

	for (const struct call *call = TAILQ_FIRST(&calls->list); call && call != held;
	     call = TAILQ_NEXT(call, link)) {
		if (held->tool == MCP_SEND && call->tool != MCP_WAIT &&
		    call->on_process.process == held->on_process.process)
			return INFINITY;
		if (held->tool == MCP_START && has_place_in_queue(call))
			turn = MAX(turn, call->tool == MCP_EXECUTE ? call->began + SAME_TURN_SECONDS
			                                           : INFINITY);
	}
	return turn;
}

static double
advance_on_process(const struct calls *calls, struct call *call)
{
	if (call->on_process.step == STEP_HELD) {
		double turn = turn_of(calls, call);

		if (turn > clock_now())
			return turn;
		process_call_begin(call);
	}
	return process_call_advance(call);
}

int
calls_advance(struct calls *calls)
{
	double soonest = INFINITY;
	struct call *call;

	TAILQ_FOREACH (call, &calls->list, link) {
		if (is_on_process(call))
			soonest = fmin(soonest, advance_on_process(calls, call));
		if (call->on_process.step == STEP_ANSWERED) {
			end(calls, call);
			return 0; /* A later call may have its turn now. */
		}
		soonest = fmin(soonest, report_progress(call));
	}
	if (isinf(soonest))
		return -1;
	return (int)fmin(fmax(soonest - clock_now(), 0) * 1000 + 1, INT_MAX);
}
