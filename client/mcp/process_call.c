#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "client/mcp/call.h"
#include "client/mcp/keys.h"
#include "client/mcp/reply.h"
#include "client/remedy.h"
#include "common/alloc.h"
#include "common/clock.h"

/* The silence after which a call returns: at what may be a prompt, after input, and in a `wait`. */
#define PROMPT_SECONDS 0.4
#define QUIET_SECONDS 2.0
#define WAIT_QUIET_SECONDS 5.0

/* For the rest of the line, once `until` has come. */
#define FOUND_SECONDS 0.1

/* Some programs take keys that arrive together for pasted text, or for one key. */
#define KEY_SECONDS 0.03

/* What Linux keeps of a line, unless the program reads each key. */
#define MAX_TERMINAL_LINE 4095

static const struct json *
argument(const struct call *call, const char *name)
{
	return json_get(call->on_process.arguments, name);
}

static const char *
until_of(const struct call *call)
{
	return json_string(argument(call, "until"));
}

static void
begin_step(struct call *call, enum process_step step)
{
	call->on_process.step = step;
	call->on_process.since = clock_now();
}

static void
ask(struct call *call, enum process_step step)
{
	call->request_id = connection_send(&call->entry->table->connection);
	begin_step(call, step);
}

static bool
check_input(const struct process *process, const struct json *arguments, struct buf *why)
{
	const struct json *keys = json_get(arguments, "keys");
	struct buf bytes = {0};
	bool ok = json_length(json_get(arguments, "text")) > 0 || json_first(keys) ||
	          fail(why, "send needs \"text\" or \"keys\"; wait gives output without input");

	JSON_FOREACH (key, keys) {
		buf_clear(&bytes);
		if (ok && !key_add_bytes(json_string(key), false, &bytes))
			ok = fail(why, "there is no key \"%.200s\"; give " KEY_NAMES,
			          json_string(key));
		if (ok && !process->has_terminal && !strchr("\r\t \003\004", bytes.data[0]) &&
		    (unsigned char)bytes.data[0] < ' ')
			ok = fail(why,
			          "the key %s needs a terminal; start the command with pty: true",
			          json_string(key));
	}
	buf_free(&bytes);
	return ok;
}

bool
process_call_init(struct call *call, struct processes *processes, struct process *process,
                  const struct json *arguments, struct buf *why)
{
	struct buf text = {0};

	if (call->tool == MCP_SEND && !process)
		return fail(why, "\"%.200s\" is not a process that start has given",
		            text_of(arguments, "run"));
	if (call->tool == MCP_SEND && !check_input(process, arguments, why))
		return false;
	if (!connection_has_feature(&call->entry->table->connection, "spawn"))
		return fail(why, "start" NEEDS_NEWER_SUPERVISOR);
	json_put_value(&text, NULL, arguments);
	call->on_process =
	    (struct process_call){processes, process, .arguments = json_try(text.data, text.len)};
	if (process)
		process->calls++;
	buf_free(&text);
	return true;
}

void
process_call_free(struct call *call)
{
	if (call->on_process.process)
		call->on_process.process->calls--;
	json_free(call->on_process.arguments);
}

static void
ask_to_spawn(struct call *call)
{
	struct process_call *own = &call->on_process;
	struct buf *request = session_table_begin(call->entry, "spawn");
	bool has_terminal = json_bool(argument(call, "pty"), false);

	call->run = session_table_name_run(call->entry);
	json_put_string(request, "run", call->run);
	json_put_value(request, "command", argument(call, "command"));
	json_put_any_string(request, "cwd", json_string(argument(call, "cwd")));
	json_put_bool(request, "lossless", true);
	json_put_if_true(request, "stdin", !has_terminal);
	if (has_terminal) {
		json_open(request, "pty", '{');
		json_put_integer(request, "rows", SCREEN_ROWS);
		json_put_integer(request, "cols", SCREEN_COLS);
		json_close(request, '}');
	}
	ask(call, STEP_ASKING);
	own->process =
	    processes_add(own->processes, call->entry, call->run, has_terminal, call->max_chars);
	own->process->calls++;
}

/* A keyboard ends a line with a carriage return, which full-screen programs insist on. */
static void
add_as_typed(struct call *call, const char *text, size_t len, struct buf *out)
{
	size_t column = 0, longest = 0;

	for (size_t i = 0; i < len; i++) {
		if (text[i] != '\n')
			buf_add_char(out, text[i]);
		else if (i == 0 || text[i - 1] != '\r')
			buf_add_char(out, '\r');
		column = text[i] == '\n' || text[i] == '\r' ? 0 : column + 1;
		longest = MAX(longest, column);
	}
	if (longest > MAX_TERMINAL_LINE)
		buf_printf(&call->notes,
		           "[a terminal cuts a line at %d bytes, unless the program has a line "
		           "editor; give long input in a file, or without pty]\n",
		           MAX_TERMINAL_LINE);
}

static void
ask_to_send_text(struct call *call, const struct json *text)
{
	struct process *process = call->on_process.process;
	struct buf typed = {0};

	if (process->has_terminal)
		add_as_typed(call, json_string(text), json_length(text), &typed);
	else
		buf_add(&typed, json_string(text), json_length(text));
	if (process->has_terminal)
		transcript_expect_echo(&process->transcript, typed.data, typed.len);
	else if (!call->on_process.next_key && typed.data[typed.len - 1] != '\n')
		buf_add_string(&call->notes, "[the text did not end with a newline]\n");
	json_put_text(process_begin(process, "send"), "text", typed.data, typed.len);
	ask(call, STEP_ASKING);
	buf_free(&typed);
}

/* Without a terminal, this does what a terminal would have done for the key. */
static void
ask_to_press_key(struct call *call)
{
	struct process_call *own = &call->on_process;
	const struct process *process = own->process;
	struct buf bytes = {0};

	key_add_bytes(json_string(own->next_key),
	              process->transcript.emulator.flags & SCREEN_APPLICATION_KEYS, &bytes);
	own->next_key = json_next(own->next_key);
	if (!process->has_terminal && bytes.data[0] == '\r')
		bytes.data[0] = '\n';
	if (!process->has_terminal && bytes.data[0] == '\003')
		json_put_string(process_begin(process, "signal"), "signal", "SIGINT");
	else if (!process->has_terminal && bytes.data[0] == '\004')
		json_put_bool(process_begin(process, "send"), "eof", true);
	else
		json_put_text(process_begin(process, "send"), "text", bytes.data, bytes.len);
	ask(call, STEP_ASKING);
	buf_free(&bytes);
}

void
process_call_search(struct call *call)
{
	struct process_call *own = &call->on_process;

	if (own->step == STEP_HELD || own->found_at > 0 || !until_of(call) ||
	    !transcript_has(&own->process->transcript, until_of(call)))
		return;
	own->found_at = clock_now();
}

void
process_call_begin(struct call *call)
{
	struct process_call *own = &call->on_process;
	const struct json *text = argument(call, "text");
	bool is_patient = call->tool == MCP_WAIT || until_of(call);

	own->deadline =
	    clock_now() + json_number(argument(call, "timeout"),
	                              is_patient ? DEFAULT_WAIT_SECONDS : DEFAULT_INPUT_SECONDS);
	if (call->tool == MCP_START) {
		ask_to_spawn(call);
	} else if (call->tool == MCP_CANCEL) {
		process_begin(own->process, "cancel");
		ask(call, STEP_ASKING);
	} else if (call->tool == MCP_WAIT) {
		begin_step(call, STEP_LISTENING);
		if (until_of(call) &&
		    transcript_has_settled(&own->process->transcript, until_of(call)))
			own->found_at = clock_now();
		process_call_search(call);
	} else {
		transcript_reset_search(&own->process->transcript);
		own->next_key = json_first(argument(call, "keys"));
		if (json_length(text) > 0)
			ask_to_send_text(call, text);
		else
			ask_to_press_key(call);
	}
}

static void
note_state(struct call *call)
{
	const struct process_call *own = &call->on_process;
	const struct process *process = own->process;

	if (process->has_ended && process->exit_code >= 0)
		buf_printf(&call->notes, "[exit code: %" PRId64 "]\n", process->exit_code);
	if (!process->has_ended && until_of(call) && own->found_at == 0 && !own->is_error)
		buf_printf(&call->notes,
		           "[the time ran out, and the new output lacks \"%.200s\"]\n",
		           until_of(call));
	buf_printf(&call->notes, "[the run %s %s]\n", process->run,
	           process->has_ended ? "has ended" : "is still running");
}

static void
answer(struct call *call)
{
	struct process_call *own = &call->on_process;
	struct process *process = own->process;
	struct buf text = {0};

	if (transcript_take(&process->transcript, &text, &call->notes))
		buf_printf(&call->notes, "[a result holds %zu characters; " PAGE_REMEDY "]\n",
		           call->max_chars);
	if (text.len == 0)
		buf_add_string(&text, call->tool == MCP_START ? "[no output]" : "[no new output]");
	process_take_hints(process, &text);
	session_table_tell(call->entry->table, &call->notes);
	process_tell(own->processes, process, &call->notes);
	processes_tell_news(own->processes, NULL, &call->notes);
	note_state(call);
	process->end_is_known = process->has_ended;
	call_send_result(call, &text,
	                 own->is_error || (process->has_failed && call->tool != MCP_CANCEL));
	own->step = STEP_ANSWERED;
}

static void
take_refusal(struct call *call, const struct json *response)
{
	struct process_call *own = &call->on_process;
	char *cause = remedy_explain(json_get(response, "error"));

	if (call->tool == MCP_START) {
		/* Other calls may have named the run. The failure of its `attach` ends those. */
		own->process->end_is_known = true;
		if (--own->process->calls == 0)
			processes_remove(own->processes, own->process);
		own->process = NULL;
		call_answer(call, response);
		own->step = STEP_ANSWERED;
	} else {
		buf_printf(&call->notes, "[%s failed: %s]\n", mcp_tool_name(call->tool), cause);
		/* The usual cause is the process's end, whose frames may be still to come. */
		own->is_error = true;
		own->deadline = clock_now() + QUIET_SECONDS;
		begin_step(call, STEP_LISTENING);
	}
	free(cause);
}

void
process_call_take_response(struct call *call, const struct json *response)
{
	struct process_call *own = &call->on_process;

	if (!json_bool(json_get(response, "ok"), false))
		take_refusal(call, response);
	else if (call->tool == MCP_CANCEL)
		begin_step(call, STEP_ENDING);
	else
		begin_step(call, own->next_key ? STEP_TYPING : STEP_LISTENING);
}

/* When the call has listened for long enough, unless there is more output. */
static double
end_of_listening(const struct call *call)
{
	const struct process_call *own = &call->on_process;
	const struct transcript *transcript = &own->process->transcript;
	bool has_news = transcript_has_news(transcript);
	double quiet = call->tool != MCP_WAIT ? QUIET_SECONDS
	               : has_news             ? WAIT_QUIET_SECONDS
	                                      : INFINITY;

	if (until_of(call))
		return MIN(own->found_at > 0 ? own->found_at + FOUND_SECONDS : INFINITY,
		           own->deadline);
	if (has_news && transcript_may_prompt(transcript))
		quiet = PROMPT_SECONDS;
	return MIN(MAX(own->since, own->process->last_output) + quiet, own->deadline);
}

/* When the step ends of itself. A process that reads nothing holds up the response to a `send`. */
static double
end_of_step(const struct call *call)
{
	const struct process_call *own = &call->on_process;

	switch (own->step) {
	case STEP_ASKING:
		return call->tool == MCP_SEND ? MAX(own->deadline, own->since + QUIET_SECONDS)
		                              : INFINITY;
	case STEP_TYPING:
		return own->since + KEY_SECONDS;
	case STEP_LISTENING:
		return end_of_listening(call);
	default:
		return INFINITY;
	}
}

double
process_call_advance(struct call *call)
{
	struct process_call *own = &call->on_process;

	if ((own->step == STEP_LISTENING || own->step == STEP_ENDING) && own->process->has_ended)
		answer(call);
	if (end_of_step(call) > clock_now())
		return end_of_step(call);
	if (own->step == STEP_ASKING)
		buf_printf(&call->notes, "[the process has not yet read all its input%s]\n",
		           own->next_key ? ", so the remaining keys were not pressed" : "");
	if (own->step == STEP_TYPING)
		ask_to_press_key(call);
	else
		answer(call);
	return end_of_step(call);
}
