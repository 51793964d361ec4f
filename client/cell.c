#include "client/cell.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/bundle.h"
#include "client/hints/hints.h"
#include "client/input.h"
#include "client/interrupter.h"
#include "client/signals.h"
#include "common/clock.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

#define NO_CALL (-1)

/* How long to wait for a cell once this process is exiting. The remaining time is for saving. */
#define SECONDS_TO_STOP (SECONDS_TO_FINISH / 2.0)

struct running_cell {
	struct connection *connection;
	struct session *session; /* NULL when only attached to a run */
	const struct cell_sink *sink;
	int64_t id;
	struct feeder *feeder; /* or NULL */
	int64_t call;          /* the input_request that is not yet answered */
	struct interrupter interrupter;
	double abandon_at; /* set on exit, if the cell's work is to be saved */
	bool is_saved, is_for_notebook, is_exiting;
	bool has_streamed;
};

static void
stop_asking(struct running_cell *running)
{
	running->call = NO_CALL;
	input_hide(false);
}

/* A NULL line is the end of the input. */
static void
answer(struct running_cell *running, struct buf *line)
{
	struct connection *connection = running->connection;
	struct buf *frame = connection_begin_answer(connection, "input_response");

	json_put_integer(frame, "call", running->call);
	if (line)
		json_put_text(frame, "text", line->data, line->len);
	stop_asking(running);
	connection_send(connection);
}

static void
answer_if_possible(struct running_cell *running)
{
	struct buf line = {0};
	enum input_status status = input_take_line(&line);

	if (status == INPUT_LINE && isatty(STDIN_FILENO))
		console_echoed(false);
	if (status != INPUT_WAITING)
		answer(running, status == INPUT_LINE ? &line : NULL);
	buf_free(&line);
}

static void
ask(struct running_cell *running, const struct json *request)
{
	const struct json *prompt = json_get(request, "prompt");

	running->call = json_integer(json_get(request, "call"), NO_CALL);
	/* If the echo cannot be turned off, end the input rather than show a password. */
	if (!input_hide(json_bool(json_get(request, "password"), false))) {
		answer(running, NULL);
		return;
	}
	console_progress(NULL);
	console_write(ERR, json_string(prompt), json_length(prompt));
}

static void
interrupt(struct running_cell *running)
{
	input_hide(false);
	interrupter_send(&running->interrupter, running->session);
}

void
cell_pass_stream(const struct cell_sink *sink, const struct json *frame)
{
	enum std_stream stream = json_equals(json_get(frame, "name"), "stderr") ? ERR : OUT;
	int64_t skipped = json_integer(json_get(frame, "skipped"), 0);
	const struct json *text = json_get(frame, "text");
	char marker[64];

	if (skipped > 0) {
		snprintf(marker, sizeof(marker), "\n... (%" PRId64 " characters omitted) ...\n",
		         skipped);
		sink->text(sink->context, stream, marker, strlen(marker));
	}
	sink->text(sink->context, stream, json_string(text), json_length(text));
}

static void
handle_frame(struct running_cell *running, const struct json *frame)
{
	const struct json *type = json_get(frame, "type");
	const struct cell_sink *sink = running->sink;
	char *loss = frame_loss(frame);

	if (loss)
		notify("%s", loss);
	free(loss);
	running->has_streamed |= json_equals(type, "stream");
	if (json_equals(type, "input_request") && running->session)
		ask(running, frame);
	else if (!sink)
		return;
	else if (json_equals(type, "stream"))
		cell_pass_stream(sink, frame);
	else if (json_equals(type, "display") || json_equals(type, "clear_output") ||
	         (running->is_for_notebook && json_get(frame, "seq")))
		sink->frame(sink->context, frame);
}

static bool
is_newly_exiting(const struct running_cell *running)
{
	return !running->is_exiting && (signals_are_ending() || console_failed());
}

static void
handle_signal(struct running_cell *running, int number)
{
	if (number == SIGINT && isatty(STDIN_FILENO)) {
		console_echoed(true); /* ^C */
		input_discard_typed();
	}
	if (running->session && number == SIGINT && !is_newly_exiting(running))
		interrupt(running);
}

/* A named session's cell keeps running after a hang-up, as after any loss of its client. */
static bool
leaves_cell_running(const struct running_cell *running)
{
	int number = signals_ending();

	return !running->session ||
	       (running->connection->options->flags[FLAG_SESSION] && signals_is_stop(number) &&
	        number != SIGINT && number != SIGTERM);
}

static bool
wants_input(const struct running_cell *running)
{
	return running->feeder ? feeder_is_ready(running->feeder) : running->call != NO_CALL;
}

static struct json *
follow(struct running_cell *running)
{
	struct connection *connection = running->connection;
	struct json *frame;

	for (;;) {
		if (is_newly_exiting(running)) {
			if (leaves_cell_running(running))
				return NULL;
			running->interrupter.kills = true;
			interrupt(running);
			running->is_exiting = true;
			if (running->is_saved)
				running->abandon_at = clock_now() + SECONDS_TO_STOP;
		}
		if (running->call != NO_CALL)
			answer_if_possible(running);

		/*
		 * The interrupt that is sent on exit has no warning, so at most one of these is
		 * set.
		 */
		double deadline = MAX(running->abandon_at, running->interrupter.warn_at);

		if (deadline == NO_DEADLINE && running->sink && running->sink->tick)
			deadline = running->sink->tick(running->sink->context);
		switch (connection_wait_until(connection, wants_input(running), deadline, &frame)) {
		case WAKE_FRAME:
			if (json_integer(json_get(frame, "id"), -1) == running->id) {
				if (json_equals(json_get(frame, "type"), "response"))
					return frame;
				handle_frame(running, frame);
			}
			if (running->feeder)
				feeder_observe(running->feeder, frame);
			interrupter_observe(&running->interrupter, running->session, frame);
			json_free(frame);
			break;
		case WAKE_SIGNAL:
			handle_signal(running, signals_take());
			break;
		case WAKE_INPUT:
			if (running->feeder)
				feeder_read(running->feeder);
			else
				input_fill();
			break;
		case WAKE_DEADLINE:
			if (running->abandon_at != NO_DEADLINE) {
				notify("gave up waiting for the cell to stop");
				return NULL;
			}
			interrupter_warn(&running->interrupter);
			break;
		case WAKE_LOST:
			connection_report_loss(connection);
			return NULL;
		}
	}
}

static struct buf *
begin_execute(struct session *session, const struct cell *cell)
{
	struct buf *request = session_begin(session, "execute");

	json_put_text(request, "code", cell->code, cell->len);
	json_put_bool(request, "silent", cell->silent);
	if (cell->protection != PROTECTION_DEFAULT)
		json_put_bool(request, "protect", cell->protection == PROTECTION_ON);
	if (session->timeout >= 0)
		json_put_seconds(request, "timeout", session->timeout);
	if (!json_bool(json_get(session->opened, "ipython"), false))
		return request;
	if (cell->count > 0)
		json_put_integer(request, "count", cell->count);
	if (cell->is_for_notebook) {
		json_put_bool(request, "notebook", true);
		/* An Output widget captures nothing unless the cell has an id. */
		json_open(request, "parent", '{');
		json_open(request, "msg_id", '"');
		buf_printf(request, "%" PRId64, cell->count);
		json_close(request, '"');
		json_close(request, '}');
	}
	return request;
}

struct json *
cell_run(struct session *session, const struct cell *cell)
{
	struct running_cell running = {&session->connection,
	                               session,
	                               cell->sink,
	                               .feeder = cell->feeder,
	                               .call = NO_CALL,
	                               .interrupter.kills = !cell->is_interactive,
	                               .is_saved = cell->is_saved,
	                               .is_for_notebook = cell->is_for_notebook};
	struct buf *request = begin_execute(session, cell);

	json_put_bool(request, "stream", cell->sink);
	json_put_bool(request, cell->feeder ? "pipe" : "stdin", cell->reads_input);
	if (cell->feeder)
		json_put_string(request, "run", cell->feeder->run);
	running.id = connection_send(&session->connection);

	struct json *response = follow(&running);
	stop_asking(&running);
	return response;
}

int64_t
cell_start(struct session *session, const struct cell *cell, const char *run)
{
	struct buf *request = begin_execute(session, cell);

	json_put_bool(request, "background", true);
	json_put_string(request, "run", run);
	return connection_send(&session->connection);
}

static void
pass_text(const struct cell_sink *sink, enum std_stream stream, const struct json *text)
{
	sink->text(sink->context, stream, json_string(text), json_length(text));
}

struct json *
cell_attach(struct connection *connection, const struct cell_sink *sink)
{
	if (!sink)
		json_put_integer(&connection->out, "from", INT64_MAX);

	struct running_cell running = {connection, NULL, sink, connection_send(connection),
	                               .call = NO_CALL};
	struct json *response = follow(&running);

	/* A run that was not streamed has its output in the response alone. */
	if (response && sink && !running.has_streamed) {
		pass_text(sink, OUT, json_get(response, "stdout"));
		pass_text(sink, ERR, json_get(response, "stderr"));
	}
	return response;
}

void
cell_hint(const struct session *session, const struct json *response)
{
	struct json *hints = hints_find(
	    &(struct hint_context){&session->asked, session->opened, .notebook = session->file},
	    response);

	report_findings("hint: ", hints);
	json_free(hints);
}

void
cell_warn(struct session *session, const struct json *response)
{
	int64_t generation = json_integer(json_get(response, "generation"), session->generation);

	response_warn(response);
	if (generation > session->generation && !error_mentions_lost_variables(response))
		notify("the kernel was replaced, so its variables are lost");
	session->generation = generation;
	cell_hint(session, response);
}

static void
show_text(void *context UNUSED, enum std_stream stream, const char *text, size_t len)
{
	console_write(stream, text, len);
}

static void
show_string(enum std_stream stream, enum style style, const struct json *text)
{
	if (json_string(text))
		console_lines(stream, style, json_string(text), json_length(text));
}

static void
show_frame(void *context UNUSED, const struct json *frame)
{
	const struct json *data = json_get(frame, "data"), *plain = json_get(data, "text/plain");

	show_string(OUT, STYLE_PLAIN, plain);
	bundle_notify(data, plain);
}

const struct cell_sink cell_to_console = {.text = show_text, .frame = show_frame};

void
cell_show_outcome(const struct json *response)
{
	const struct json *error = response_error(response),
	                  *traceback = json_get(error, "traceback");
	bool raised = json_equals(json_get(error, "code"), error_name(ERROR_EXCEPTION));
	bool stopped = json_equals(json_get(error, "code"), error_name(ERROR_INTERRUPTED));

	show_string(OUT, STYLE_BOLD, json_get(response, "result"));
	bundle_notify(json_get(response, "result_data"), json_get(response, "result"));
	if (json_length(traceback) > 0)
		show_string(ERR, STYLE_ERROR, traceback);
	/* The traceback already explains an exception or an interrupt. */
	if (error && !((raised || stopped) && json_length(traceback) > 0))
		report_error(error);
}
