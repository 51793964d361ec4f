#include "supervisor/local/run.h"

#include <string.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/random.h"
#include "protocol/json_write.h"
#include "supervisor/base/counts.h"
#include "supervisor/local/history.h"
#include "supervisor/local/idle_stream.h"
#include "supervisor/local/kept_output.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/lost_folders.h"
#include "supervisor/local/process.h"
#include "supervisor/local/questions.h"
#include "supervisor/local/response.h"
#include "supervisor/local/run_input.h"
#include "supervisor/local/run_job.h"
#include "supervisor/local/runs.h"
#include "supervisor/session/request_type.h"

#define EXIT_CODE_TIMEOUT 124
#define EXIT_CODE_INTERRUPTED 130
#define EXIT_CODE_SIGNALLED 128

/* Takes over `message`. Without `kill`, the run goes on under its timeout. */
static void
ask_to_stop(struct run *run, enum error_code code, char *message, bool kill)
{
	run->ending.code = code;
	replace_string(&run->ending.message, message);
	worker_interrupt(run->worker);
	if (!kill)
		return;
	run->state = RUN_STOPPING;
	deadline_set(&run->watchdog, MAX(settings.grace, DEADLINE_NOW));
}

/* A query must not stop an asyncio task that is in its way, sooner than a cell would. */
static bool
query_may_wait(const struct run *run)
{
	double timeout = run->session->base.options.timeout;

	return !run->has_output && worker_is_idling(run->worker) &&
	       (timeout == 0 || clock_now() - run->began < timeout);
}

static void
on_watchdog(struct deadline *deadline)
{
	struct run *run = CONTAINER_OF(deadline, struct run, watchdog);

	if (run->state == RUN_RUNNING && query_may_wait(run)) {
		deadline_set(deadline, QUERY_SECONDS);
	} else if (run->state == RUN_RUNNING) {
		counts.timeouts++;
		ask_to_stop(run, ERROR_TIMEOUT, xasprintf("timed out after %g s", run->timeout),
		            true);
	} else {
		deadline_stop(deadline);
		worker_kill(run->worker);
	}
}

static void
respond(struct stream *stream, struct request *request, bool is_attached)
{
	respond_to_run(request, run_of_stream(stream), is_attached);
}

static void
destroy(struct stream *stream)
{
	struct run *run = run_of_stream(stream);

	spill_remove(&run->kept_output);
	for (size_t i = 0; i < COUNT_OF(run->output); i++)
		capture_clear(&run->output[i]);
	answer_free(&run->answer);
	span_free(&run->span);
	strlist_free(&run->network.guards);
	run_input_free(run->sent);
	process_free(run->process);
	free(run->ending.message);
	free(run->ending.undone);
	free(run);
}

static const struct stream_ops run_ops = {respond, destroy};

struct run *
run_of_stream(struct stream *stream)
{
	return stream && stream->ops == &run_ops ? CONTAINER_OF(stream, struct run, stream) : NULL;
}

struct run *
run_new(struct local_session *session, const struct request *request)
{
	const struct session_options *options = &session->base.options;
	struct run *run = xcalloc(1, sizeof(*run));
	const char *id = request_string(request, "run");
	char invented[RUN_ID_SIZE];

	run->session = session;
	run->is_cell = request_is(request, REQUEST_CELL | REQUEST_SPAWNS);
	run->has_output = run->is_cell || request_is(request, REQUEST_COMM);
	run->is_background =
	    request_flag(request, "background") || request_is(request, REQUEST_SPAWNS);
	if (request_flag(request, "pipe"))
		run_input_follow_client(run->sent = run_input_new(false), request);
	run->has_own_id = id;
	if (!id && run->is_cell) {
		random_hex(invented, sizeof(invented));
		id = invented;
	}
	/* A reload may have lowered the cap since the session was opened. */
	stream_init(&run->stream, &run_ops, xstrdup(id),
	            MAX(request->frame_cap, max_frame_bytes(options->max_output)));
	run->stream.asks_attached = run->is_background;
	answer_init(&run->answer, options->max_output, options->truncation, run->stream.frame_cap);
	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		capture_init(&run->output[stream], options->max_output, options->truncation);
	deadline_init(&run->watchdog, on_watchdog);
	return run;
}

bool
run_has_ended(const struct run *run)
{
	return run->state == RUN_EXITED || run->state == RUN_KILLED;
}

/* What the session's kernel wrote between cells comes first. */
static void
take_earlier_output(struct run *run)
{
	for (enum std_stream stream = 0; stream < STREAMS; stream++) {
		struct capture *earlier = &run->session->output[stream],
		               empty = run->output[stream];
		struct buf text = {0};

		if (earlier->chars == 0)
			continue;
		run->output[stream] = *earlier;
		*earlier = empty;
		capture_render(&run->output[stream], &text);
		streamer_add(&run->streamer, stream, text.data, text.len);
		buf_free(&text);
	}
}

void
run_begin_unsent(struct run *run, struct worker *worker, double timeout)
{
	run->state = RUN_RUNNING;
	run->worker = worker;
	run->began = clock_now();
	run->git_told = run->session->git.told;
	run->timeout = timeout;
	deadline_set(&run->watchdog, timeout);
	network_forget_denials(worker);
	network_begin_run(run);
}

void
run_begin(struct run *run, const struct request *request, struct worker *worker)
{
	const struct session_options *options = &run->session->base.options;

	run->takes_input = request_flag(request, "stdin") && !run->is_background;
	network_forget_denials(worker);
	run_job_send(run, request, worker);
	run_begin_unsent(run, worker,
	                 run->has_output
	                     ? json_number(request_field(request, "timeout"), options->timeout)
	                     : QUERY_SECONDS);
	counts.cells += run->is_cell;
	if (run->has_output && !run->is_background)
		idle_stream_flush(run->session);
	if (run_job_is_streamed(run, request))
		streamer_start(&run->streamer, &run->stream, options->max_output);
	if (run->is_cell && !run->is_background)
		take_earlier_output(run);
}

void
run_take_output(struct run *run, enum std_stream stream, const char *text, size_t len)
{
	capture_add(&run->output[stream], text, len);
	streamer_add(&run->streamer, stream, text, len);
}

bool
run_take_record(struct run *run, struct record *record)
{
	if (record->tag == RECORD_INPUT_REQUEST)
		return questions_ask_input(run, record);
	if (record->tag != RECORD_AWAITING_PIPE)
		return answer_take(&run->answer, record);
	questions_await_pipe(run, record->len > 0 && record->payload[0]);
	return true;
}

void
run_take_worker_call(struct run *run, struct worker_call *worker_call)
{
	if (run->has_output && run->worker)
		questions_take_worker_call(run, worker_call);
	else
		worker_call_fail(worker_call, "no cell is running");
}

void
run_add_guard_members(struct run *run, const char *members)
{
	json_open(&run->answer.guards, NULL, '{');
	buf_printf(&run->answer.guards, "%s}", members);
	if (run->process)
		stream_publish(&run->stream, ENTRY_GUARD, members, strlen(members));
}

void
run_add_guard(struct run *run, const char *kind, const char *message)
{
	struct buf members = {0};

	json_put_string(&members, "kind", kind);
	json_put_text(&members, "message", message, strnlen(message, MAX_GUARD_CHARS));
	run_add_guard_members(run, buf_string(&members));
	buf_free(&members);
}

void
run_interrupt(struct run *run, bool kill)
{
	if (!run->worker)
		return;
	if (run->state == RUN_RUNNING)
		ask_to_stop(run, ERROR_INTERRUPTED,
		            xstrdup(run->is_cancelled ? "cancelled" : "interrupted"), kill);
	else
		worker_interrupt(run->worker);
}

void
run_abort(struct run *run, enum error_code code, const char *message)
{
	run->state = RUN_STOPPING;
	run->ending.code = code;
	replace_string(&run->ending.message, xstrdup(message));
	deadline_stop(&run->watchdog);
}

void
run_pause_clock(struct run *run)
{
	if (run->pauses++ > 0 || run->state != RUN_RUNNING)
		return;
	run->time_left = deadline_left(&run->watchdog);
	deadline_stop(&run->watchdog);
}

void
run_resume_clock(struct run *run)
{
	if (--run->pauses == 0 && run->state == RUN_RUNNING && run->worker)
		deadline_set(&run->watchdog, run->time_left);
}

static void
leave_worker(struct run *run, double cpu_s, uint64_t peak_rss_kb)
{
	struct ending *ending = &run->ending;

	ending->wall_s = run->worker ? clock_now() - run->began : 0;
	ending->cpu_s = cpu_s;
	ending->peak_rss_kb = peak_rss_kb;
	if (ending->code == ERROR_TIMEOUT)
		ending->exit_code = EXIT_CODE_TIMEOUT;
	else if (ending->code == ERROR_INTERRUPTED)
		ending->exit_code = EXIT_CODE_INTERRUPTED;
	run->worker = NULL;
	deadline_stop(&run->watchdog);
	questions_withdraw(run);
	run_input_end(run->sent);
}

void
run_note_report(struct run *run, const struct job_report *report)
{
	struct ending *ending = &run->ending;
	bool has_status = report->outcome == OUTCOME_EXITED || report->outcome == OUTCOME_FAILED;

	ending->lineno = report->lineno;
	ending->shown = report->outcome == OUTCOME_SHOWN && ending->code != ERROR_TIMEOUT;
	ending->exited = report->outcome == OUTCOME_EXITED;
	if (ending->code) {
		ending->exit_code = 1;
	} else if (!has_status && report->outcome != OUTCOME_OK) {
		ending->code =
		    report->outcome == OUTCOME_REFUSED ? ERROR_NOT_FOUND : ERROR_EXCEPTION;
		ending->exit_code = 1;
	} else if (has_status && report->exit_code != 0) {
		ending->code = ERROR_EXIT_STATUS;
		ending->exit_code = report->exit_code;
		ending->message = xasprintf("exited with status %d", report->exit_code);
	}
	leave_worker(run, report->cpu_s, report->peak_rss_kb);
}

void
run_note_death(struct run *run, const struct worker_end *end)
{
	struct ending *ending = &run->ending;

	ending->exit_code = end->exit_code;
	if (!ending->code) {
		ending->code = end->code;
		ending->message = xstrdup(end->cause);
	} else if (ending->code == ERROR_TIMEOUT || ending->code == ERROR_INTERRUPTED) {
		replace_string(&ending->message,
		               xasprintf("%s, and %s", ending->message, end->cause));
	}
	run->is_cancelled |=
	    run->process ? end->was_signalled : end->exit_code > EXIT_CODE_SIGNALLED;
	/*
	 * A dead kernel's partial answer is dropped, except its guards, which may tell the cause.
	 */
	struct answer unfinished = run->answer;

	run->answer = (struct answer){0};
	answer_add_guards(&run->answer, &unfinished);
	answer_free(&unfinished);
	leave_worker(run, end->cpu_s, end->peak_rss_kb);
}

void
run_note_refusal(struct run *run, enum error_code code, const char *message)
{
	free(run->ending.undone);
	run->ending = (struct ending){code, xstrdup(message), .exit_code = 1};
	run->is_cancelled = true;
	leave_worker(run, 0, 0);
}

/* Adds guards for what has happened to the session outside the cell. */
static void
add_notices(struct run *run)
{
	struct local_session *session = run->session;
	struct buf why = {0};

	if (!lost_folders_check_unmoved(session, &why))
		answer_add_guard(&run->answer, "files", buf_string(&why));
	buf_free(&why);
	if (run->is_background)
		return;
	if (session->notice)
		answer_add_guard(&run->answer, "kernel", session->notice);
	replace_string(&session->notice, NULL);
	lost_folders_report(session, &run->answer, run->ending.code != ERROR_NONE);
}

static void
conclude(struct run *run)
{
	bool has_begun = run->state != RUN_QUEUED;

	run->state = run->is_cancelled ? RUN_KILLED : RUN_EXITED;
	answer_add_guards(&run->answer, &run->span.warnings);
	if (run->session->base.options.tracks_files && run->span.changed.len == 0)
		json_put_raw(&run->span.changed, "changed", "[]", 2);
	if (has_begun && run->is_cell)
		git_guard_report(run->session,
		                 run->is_background ? &run->git_told : &run->session->git.told,
		                 &run->answer);
	const struct request *sender = stream_sender(&run->stream);

	if (has_begun && run->is_cell && sender && !request_flag(sender, "silent"))
		history_add(run->session, run, request_field(sender, "code"));
	buf_free(&run->displays);
	stream_end(&run->stream);
	runs_note_end(run, has_begun || run->ending.undone);
	if (run->stream.session)
		kept_output_add(run);
	run->session = NULL;
	stream_release(&run->stream);
}

static void
end_check(struct run *run)
{
	struct local_session *session = run->session;
	bool is_background = run->is_background;

	if (--run->checks > 0)
		return;
	conclude(run);
	if (!is_background) {
		session->holds_answer = false;
		/* A session that is closing ignores the touch, but must answer what it has
		 * rejected. */
		queue_advance(session);
		lifecycle_touch(session);
	}
	session_release(&session->base);
}

static void
on_git_checked(struct git_wait *wait)
{
	end_check(CONTAINER_OF(wait, struct run, git_wait));
}

static void
on_span_ended(struct span *span)
{
	end_check(CONTAINER_OF(span, struct run, span));
}

static void
on_proxy_synced(struct proxy_wait *wait)
{
	end_check(CONTAINER_OF(wait, struct run, network.wait));
}

void
run_end(struct run *run)
{
	struct local_session *session = run->session;
	bool has_run_code = run->state != RUN_QUEUED && run->is_cell;

	streamer_stop(&run->streamer);
	run->ending.generation = session->base.generation;
	if (has_run_code)
		add_notices(run);
	else
		span_abandon(&run->span);
	run->checks = has_run_code && git_guard_check(session, &run->git_wait, on_git_checked);
	run->checks += has_run_code && network_end_run(run, on_proxy_synced);
	if (run->span.number) {
		run->checks++;
		span_end(&run->span, on_span_ended);
	}
	if (run->checks == 0) {
		conclude(run);
		return;
	}
	session_retain(&session->base);
	session->holds_answer |= !run->is_background;
}

void
run_end_unsent(struct run *run, const struct request *request)
{
	struct buf text = {0};

	if (request_flag(request, "stream")) {
		streamer_start(&run->streamer, &run->stream, run->session->base.options.max_output);
		capture_render(&run->output[STREAM_STDOUT], &text);
		streamer_add(&run->streamer, STREAM_STDOUT, text.data, text.len);
	}
	buf_free(&text);
	run_input_end(run->sent);
	run_end(run);
}
