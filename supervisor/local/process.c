#include "supervisor/local/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "protocol/requests.h"
#include "supervisor/kernel/spawned.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/run_input.h"
#include "supervisor/local/runs.h"
#include "supervisor/session/command_guard.h"
#include "supervisor/session/request_type.h"

/* How far readers may be behind before a lossless process waits. A terminal must draw it all. */
#define TERMINAL_BACKLOG_BYTES (32 * KIB)
#define PIPE_BACKLOG_BYTES (256 * KIB)

static void
throttle(struct stream *stream)
{
	struct run *run = run_of_stream(stream);
	size_t backlog = run->process->rows ? TERMINAL_BACKLOG_BYTES : PIPE_BACKLOG_BYTES;

	if (run->worker)
		spawned_hold_output(run->worker, stream_readers_are_behind(stream, backlog));
}

struct process_run *
process_new(struct local_session *session, struct run *run, const struct request *request)
{
	struct process_run *process = run->process = xcalloc(1, sizeof(*process));
	const struct json *pty = request_field(request, "pty");
	bool has_terminal = json_is_given(pty);
	struct buf command = {0};

	command_describe(request, &command);
	*process = (struct process_run){
	    .session = session,
	    .run = run,
	    .command = xstrndup(buf_string(&command),
	                        utf8_offset(buf_string(&command), command.len, MAX_COMMAND_CHARS)),
	    .rows = has_terminal ? json_integer(json_get(pty, "rows"), DEFAULT_ROWS) : 0,
	    .cols = has_terminal ? json_integer(json_get(pty, "cols"), DEFAULT_COLS) : 0,
	    .is_lossless = json_bool(request_field(request, "lossless"), has_terminal),
	};
	buf_free(&command);
	TAILQ_INIT(&process->waiters);
	LIST_INSERT_HEAD(&session->processes, process, entry);
	session_retain(&session->base);
	stream_retain(&run->stream);

	if (has_terminal || request_flag(request, "stdin"))
		run->sent = run_input_new(has_terminal);
	run->stream.allows_gaps = true;
	run->stream.readers_moved = process->is_lossless ? throttle : NULL;
	/* The largest cap leaves no text out. */
	streamer_start(&run->streamer, &run->stream,
	               process->is_lossless ? SIZE_MAX : session->base.options.max_output);
	return process;
}

/* Has each waiter's handler look at the process again. */
static void
resubmit_waiters(struct process_run *process)
{
	struct request_queue waiters = TAILQ_HEAD_INITIALIZER(waiters);
	struct request *request;

	TAILQ_CONCAT(&waiters, &process->waiters, entry);
	while ((request = request_queue_take(&waiters)))
		request->type->local->receive(process->session, request);
}

static void
leave_session(struct process_run *process)
{
	struct local_session *session = process->session;

	LIST_REMOVE(process, entry);
	stream_release(&process->run->stream);
	session_release(&session->base);
}

void
process_refuse(struct process_run *process, enum error_code code, const char *message)
{
	struct request *request;

	while ((request = request_queue_take(&process->waiters)))
		request_fail(request, code, "%s", message);
	run_note_refusal(process->run, code, message);
	run_end(process->run);
	leave_session(process);
}

static void
take_chunk(struct run *run, enum std_stream stream, const struct chunk *chunk)
{
	capture_add(&run->output[stream], chunk->text, chunk->text_len);
	streamer_add_chunk(&run->streamer, stream, chunk);
}

void
process_take_output(void *owner, enum std_stream stream, const char *bytes, size_t len)
{
	struct process_run *process = owner;
	struct chunk chunk = {.bytes = bytes, .len = len, .text_len = len};
	struct buf scratch = {0};

	chunk.text = utf8_decode(&process->decoders[stream], bytes, &chunk.text_len, &scratch);
	take_chunk(process->run, stream, &chunk);
	buf_free(&scratch);
}

static void
end_text(struct process_run *process)
{
	for (enum std_stream stream = 0; stream < STREAMS; stream++) {
		const char *rest = utf8_decode_end(&process->decoders[stream]);

		if (*rest)
			take_chunk(process->run, stream,
			           &(struct chunk){"", 0, rest, strlen(rest)});
	}
}

static void
on_survivors_ended(void *owner, const struct worker_end *end)
{
	struct process_run *process = owner;
	struct request *request;

	if (end->code == ERROR_LIMIT)
		replace_string(
		    &process->session->notice,
		    xasprintf("what the process %s left running took the session past its "
		              "limit on memory or processes, and was killed",
		              process->run->stream.id));
	process->survivors = NULL;
	while ((request = request_queue_take(&process->waiters)))
		request_succeed(request);
	leave_session(process);
}

static void
tell_of_survivors(struct run *run)
{
	char *message = xasprintf("the process has left others running. Their output is not kept, "
	                          "and `cancel` of the run %s ends them",
	                          run->stream.id);

	run_add_guard(run, "processes", message);
	free(message);
}

static void
on_ended(void *owner, const struct worker_end *end)
{
	static const struct worker_events of_survivors = {.ended = on_survivors_ended};
	struct process_run *process = owner;
	struct run *run = process->run;
	bool was_stopped = run->ending.code;

	end_text(process);
	run_note_death(run, end);
	if ((process->survivors = end->survivors)) {
		worker_hand_over(process->survivors, &of_survivors, process);
		spawned_hold_output(process->survivors, false);
		if (was_stopped)
			worker_kill(process->survivors);
		else
			tell_of_survivors(run);
	}
	run_end(run);
	lifecycle_touch(process->session);
	if (!process->survivors)
		leave_session(process);
}

void
process_begin(struct process_run *process, struct worker *worker)
{
	static const struct worker_events events = {.output = process_take_output,
	                                            .ended = on_ended};
	struct request *request = process->request;
	struct run *run = process->run;

	process->request = NULL;
	process->pid = spawned_pid(worker);
	worker_hand_over(worker, &events, process);
	run_begin_unsent(run, worker, json_number(request_field(request, "timeout"), 0));
	process_answer_again(process, request);
	if (run->sent)
		run_input_connect(run->sent, spawned_take_input(worker));
	resubmit_waiters(process);
}

static bool
defer_until_begun(struct process_run *process, struct request *request)
{
	if (process->run->state == RUN_QUEUED)
		TAILQ_INSERT_TAIL(&process->waiters, request, entry);
	return process->run->state == RUN_QUEUED;
}

/* If not, the request has been deferred or answered. */
static bool
is_running_for(struct process_run *process, struct request *request)
{
	if (defer_until_begun(process, request))
		return false;
	if (!process->run->worker)
		request_fail(request, ERROR_ABORTED, "the run has ended");
	return process->run->worker;
}

void
process_answer_again(struct process_run *process, struct request *request)
{
	if (defer_until_begun(process, request))
		return;

	struct buf *out = response_begin(request);

	json_put_string(out, "run", process->run->stream.id);
	json_put_integer(out, "pid", process->pid);
	response_end(request);
}

void
process_resize(struct process_run *process, struct request *request)
{
	struct winsize size = {.ws_row = json_integer(request_field(request, "rows"), 0),
	                       .ws_col = json_integer(request_field(request, "cols"), 0)};

	if (!process->rows) {
		request_fail(request, ERROR_BAD_REQUEST,
		             "the process has no terminal; start it with \"pty\"");
		return;
	}
	if (!is_running_for(process, request))
		return;
	if (ioctl(run_input_fd(process->run->sent), TIOCSWINSZ, &size) < 0) {
		request_fail(request, ERROR_ABORTED, "the terminal has been closed");
		return;
	}
	process->rows = size.ws_row;
	process->cols = size.ws_col;
	request_succeed(request);
}

void
process_signal_group(struct process_run *process, struct request *request)
{
	if (!is_running_for(process, request))
		return;
	if (spawned_signal(process->run->worker, signal_named(request_string(request, "signal"))))
		request_succeed(request);
	else if (errno == EAGAIN)
		request_fail(request, ERROR_LIMIT, "too many signals are on their way; try again");
	else
		request_fail(request, ERROR_ABORTED, "the run has ended");
}

static void
abort_process(struct process_run *process, enum error_code code, const char *message)
{
	struct run *run = process->run;

	if (run->worker) {
		run->is_cancelled = true;
		run_abort(run, code, message);
	}
	if (run->worker || process->survivors)
		worker_kill(run->worker ?: process->survivors);
}

void
process_cancel(struct process_run *process, struct request *request)
{
	struct run *run = process->run;

	if (defer_until_begun(process, request))
		return;
	abort_process(process, ERROR_ABORTED, "cancelled");
	if (process->survivors)
		TAILQ_INSERT_TAIL(&process->waiters, request, entry);
	else
		stream_await_end(&run->stream, request);
}

void
process_put_row(const struct process_run *process, struct buf *out)
{
	const struct run *run = process->run;

	if (process->pid)
		json_put_integer(out, "pid", process->pid);
	json_put_string(out, "command", process->command);
	json_put_bool(out, "stdin", run->sent && !run->sent->is_closed);
	json_put_if_true(out, "left_running", process->survivors);
	if (!process->rows)
		return;
	json_open(out, "pty", '{');
	json_put_integer(out, "rows", process->rows);
	json_put_integer(out, "cols", process->cols);
	json_close(out, '}');
}

void
process_free(struct process_run *process)
{
	if (process)
		free(process->command);
	free(process);
}

struct process_run *
processes_named(struct local_session *session, struct request *request)
{
	const struct run *run = runs_named(session, request);

	if (run && !run->process)
		request_fail(
		    request, ERROR_BAD_REQUEST,
		    "the run \"%s\" is a cell, and %s is for a process that `spawn` has started",
		    run->stream.id, request->type->name);
	return run ? run->process : NULL;
}

unsigned
processes_count(const struct local_session *session, bool with_survivors)
{
	const struct process_run *process;
	unsigned count = 0;

	LIST_FOREACH (process, &session->processes, entry)
		count += with_survivors || !process->survivors;
	return count;
}

void
processes_abort(struct local_session *session, enum error_code code, const char *message)
{
	struct process_run *process;

	LIST_FOREACH (process, &session->processes, entry)
		abort_process(process, code, message);
}
