#include "client/process/follow.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/approval.h"
#include "client/cell.h"
#include "client/feeder.h"
#include "client/process/keys.h"
#include "client/process/terminal.h"
#include "client/remedy.h"
#include "client/signals.h"
#include "common/alloc.h"
#include "common/base64.h"
#include "common/clock.h"
#include "common/log.h"
#include "protocol/json_write.h"

#define KEYS_BYTES (16 * KIB)

/* How long a process that was hung up has to save its work, before it is cancelled. */
#define SECONDS_TO_HANG_UP 2

struct follower {
	struct process *process;
	struct connection *connection;
	struct feeder feeder;
	struct key_filter keys;
	int64_t attach_id, next_seq;
	struct buf output; /* of one frame. No other frame is taken until this is written */
	enum std_stream stream;
	size_t write_size[ERR + 1];
	struct strlist shown_guards;
	bool is_raw, is_replaying, has_streamed, is_done;
	double cancel_at; /* once the process was told to end */
	struct json *response;
};

static struct buf *
begin(struct follower *follower, const char *type)
{
	struct buf *request = connection_begin(follower->connection, type);

	json_put_string(request, "session", follower->process->session);
	json_put_string(request, "run", follower->process->run);
	return request;
}

static void
attach(struct follower *follower)
{
	struct buf *request = begin(follower, "attach");

	json_put_integer(request, "from",
	                 follower->process->is_quiet ? INT64_MAX : follower->next_seq);
	json_put_bool(request, "exact", true);
	if (follower->is_replaying)
		json_put_integer(request, "wait", 0);
	follower->attach_id = connection_send(follower->connection);
}

void
process_put_signal(struct buf *request, int number)
{
	json_open(request, "signal", '"');
	buf_printf(request, "SIG%s", sigabbrev_np(number));
	json_close(request, '"');
}

static void
send_signal(struct follower *follower, int number)
{
	process_put_signal(begin(follower, "signal"), number);
	connection_send(follower->connection);
}

/* Also after anything else has had the terminal, since its size may have changed meanwhile. */
static void
take_terminal(struct follower *follower)
{
	if (!follower->is_raw)
		return;
	if (!terminal_make_raw())
		signals_end_by(SIGHUP);
	terminal_put_size(begin(follower, "resize"));
	connection_send(follower->connection);
}

static void
add_output(void *context, enum std_stream stream, const char *text, size_t len)
{
	struct follower *follower = context;

	follower->stream = stream;
	buf_add(&follower->output, text, len);
}

static void
take_stream(struct follower *follower, const struct json *frame)
{
	const struct json *data = json_get(frame, "data");

	follower->has_streamed = true;
	cell_pass_stream(&(struct cell_sink){.text = add_output, .context = follower}, frame);
	if (json_string(data)) {
		buf_truncate(&follower->output,
		             follower->output.len - json_length(json_get(frame, "text")));
		if (!base64_decode(&follower->output, json_string(data), json_length(data),
		                   BASE64_EXACT_PADDING))
			notify("some output is lost: the supervisor's frame is not base64");
	}
	if (follower->is_raw && follower->output.len > 0)
		terminal_note_output(follower->output.data, follower->output.len);
}

/* The response repeats the guards that came as frames. */
static void
show_guard(struct follower *follower, const struct json *guard)
{
	if (strlist_contains(&follower->shown_guards, text_of(guard, "message")))
		return;
	char *text = remedy_explain(guard);

	notify("%s", text);
	strlist_add(&follower->shown_guards, text_of(guard, "message"));
	free(text);
}

static void
take_response(struct follower *follower, struct json *response)
{
	if (follower->is_replaying && json_equals(json_get(response, "state"), "running")) {
		follower->is_replaying = false;
		keys_end_replay(&follower->keys);
		attach(follower);
		json_free(response);
		return;
	}
	follower->response = response;
	follower->is_done = true;
}

static void
take_run_frame(struct follower *follower, const struct json *frame)
{
	const struct json *type = json_get(frame, "type");
	int64_t seq = json_integer(json_get(frame, "seq"), -1);

	if (seq > follower->next_seq)
		notify("the process's earlier output is no longer kept");
	follower->next_seq = MAX(follower->next_seq, seq + 1);
	if (json_equals(type, "stream")) {
		take_stream(follower, frame);
	} else if (json_equals(type, "guard")) {
		show_guard(follower, frame);
	} else if (json_equals(type, "pending_approval")) {
		terminal_restore();
		approval_request(follower->connection, frame);
		take_terminal(follower);
	}
}

/* Takes over the frame. */
static void
take_frame(struct follower *follower, struct json *frame)
{
	int64_t id = json_integer(json_get(frame, "id"), follower->attach_id);
	bool is_response = json_equals(json_get(frame, "type"), "response");

	if (is_response && (id == follower->attach_id ||
	                    (id == follower->process->spawn_id && response_error(frame)))) {
		take_response(follower, frame);
		return;
	}
	if (id == follower->attach_id)
		take_run_frame(follower, frame);
	feeder_observe(&follower->feeder, frame);
	json_free(frame);
}

/* The most that can be written without waiting for a reader, once poll() allows a write. */
static size_t
write_size_of(enum std_stream stream)
{
	struct stat status;

	return fstat(stream, &status) == 0 && S_ISREG(status.st_mode) ? SIZE_MAX : PIPE_BUF;
}

static void
write_output(struct follower *follower)
{
	size_t len = MIN(follower->output.len, follower->write_size[follower->stream]);

	console_write(follower->stream, follower->output.data, len);
	buf_consume(&follower->output, len);
}

static void
read_keys(struct follower *follower)
{
	struct buf keys = {0};
	ssize_t got = buf_read(&keys, STDIN_FILENO, KEYS_BYTES);

	/* A raw terminal has no end of file, so the terminal has gone. */
	if (got == 0 || (got < 0 && errno != EAGAIN))
		signals_end_by(SIGHUP);
	follower->is_done |= !keys_filter(&follower->keys, &keys);
	if (keys.len > 0)
		feeder_send(&follower->feeder, keys.data, keys.len);
	buf_free(&keys);
}

static void
suspend(void)
{
	terminal_restore();
	signals_release(SIGTSTP);
	if (raise(SIGTSTP) != 0)
		complain("cannot suspend: %m");
	signals_catch(SIGTSTP);
}

static void
take_signal(struct follower *follower, int number)
{
	if (number == SIGTSTP)
		suspend();
	if (number == SIGTSTP || number == SIGCONT || number == SIGWINCH)
		take_terminal(follower);
	if (number == SIGINT && !signals_are_ending())
		send_signal(follower, SIGINT);
}

static void
let_go_of_terminal(struct follower *follower)
{
	if (!follower->is_raw)
		return;
	follower->is_raw = false;
	if (!signals_are_ending())
		keys_drop_last_answers(&follower->keys);
	terminal_reset();
	terminal_restore();
	if (!follower->response || signals_are_ending())
		console_end_line(OUT);
}

/* Tells the process what it would have learnt if it ran here. */
static void
begin_ending(struct follower *follower)
{
	if (!follower->process->spawn_id) {
		follower->is_done = true;
		return;
	}
	send_signal(follower,
	            follower->process->has_terminal ? SIGHUP : signals_ending() ?: SIGPIPE);
	follower->cancel_at = clock_now() + SECONDS_TO_HANG_UP;
}

static void
poll_once(struct follower *follower)
{
	enum {
		SOCKET,
		SIGNALS,
		INPUT,
		OUTPUT
	};
	struct connection *connection = follower->connection;
	bool is_writing = follower->output.len > 0;
	bool reads = follower->cancel_at == NO_DEADLINE && feeder_is_ready(&follower->feeder);
	short events = (short)((is_writing ? 0 : POLLIN) | (connection->out.len ? POLLOUT : 0));
	struct pollfd fds[] = {
	    [SOCKET] = {events && !connection->lost ? connection->fd : -1, events, 0},
	    [SIGNALS] = {signals_fd(), POLLIN, 0},
	    [INPUT] = {reads ? STDIN_FILENO : -1, POLLIN, 0},
	    [OUTPUT] = {is_writing ? (int)follower->stream : -1, POLLOUT, 0},
	};
	int timeout_ms = follower->cancel_at == NO_DEADLINE
	                     ? -1
	                     : (int)(MAX(follower->cancel_at - clock_now(), 0) * 1000) + 1;

	if (poll(fds, COUNT_OF(fds), timeout_ms) < 0 && errno != EINTR) {
		terminal_restore();
		fatal("cannot wait for the supervisor: %m");
	}
	/* A signal may lead to a wait, after which the other events are stale. */
	if (fds[SIGNALS].revents) {
		take_signal(follower, signals_take());
		return;
	}
	if (fds[INPUT].revents && follower->is_raw)
		read_keys(follower);
	else if (fds[INPUT].revents)
		feeder_read(&follower->feeder);
	if (fds[SOCKET].revents && is_writing)
		connection_flush(connection);
	else if (fds[SOCKET].revents)
		connection_transfer(connection);
	if (fds[OUTPUT].revents)
		write_output(follower);
}

/* Unlike connection_await(), this outlasts the signals that are ending this process. */
static void
cancel(struct follower *follower)
{
	struct connection *connection = follower->connection;
	struct json *response = NULL;

	begin(follower, "cancel");
	for (int64_t id = connection_send(connection); !response && !connection->lost;)
		response = connection_await(connection, id);
	json_free(response);
	follower->is_done = true;
}

static void
run_loop(struct follower *follower)
{
	struct json *frame;

	while (!follower->is_done) {
		bool is_writing = follower->output.len > 0;

		if (follower->cancel_at == NO_DEADLINE &&
		    (signals_are_ending() || console_failed()))
			begin_ending(follower);
		else if (follower->cancel_at != NO_DEADLINE && clock_now() >= follower->cancel_at)
			cancel(follower);
		else if (!is_writing && (frame = connection_take_frame(follower->connection)))
			take_frame(follower, frame);
		else if (!is_writing && follower->connection->lost)
			follower->is_done = true;
		else
			poll_once(follower);
	}
}

static void
start(struct follower *follower)
{
	struct process *process = follower->process;

	if (process->takes_input)
		feeder_start(&follower->feeder, follower->connection, process->session,
		             process->run, process->has_terminal);
	signals_catch_stops();
	if (process->spawn_id && !follower->is_raw)
		signals_survive_interrupts();
	if (follower->is_raw) {
		signals_catch(SIGWINCH);
		signals_catch(SIGTSTP);
		signals_catch(SIGCONT);
	}
	if (follower->is_raw && !process->spawn_id) {
		follower->keys = (struct key_filter){.can_detach = true, .drops_answers = true};
		follower->is_replaying = true;
	}
	take_terminal(follower);
	if (follower->is_replaying && !process->has_ended)
		notify("attached to the run %s; " DETACH_KEY_NAME " detaches", process->run);
	attach(follower);
}

static void
show_text(enum std_stream stream, const struct json *text)
{
	console_write(stream, json_string(text), json_length(text));
}

/* Shows what only the response has. */
static void
show_rest(struct follower *follower)
{
	if (!follower->has_streamed) {
		show_text(OUT, json_get(follower->response, "stdout"));
		show_text(ERR, json_get(follower->response, "stderr"));
	}
	response_report_changes(follower->response);
	JSON_FOREACH (guard, json_get(follower->response, "guards"))
		show_guard(follower, guard);
}

struct json *
process_follow(struct process *process)
{
	struct follower follower = {
	    process, process->connection,
	    .write_size = {[OUT] = write_size_of(OUT), [ERR] = write_size_of(ERR)},
	    .is_raw = process->has_terminal && (process->takes_input || process->has_ended) &&
	              !process->is_quiet && terminal_is_present()};

	start(&follower);
	run_loop(&follower);
	let_go_of_terminal(&follower);
	if (!follower.response && process->connection->lost)
		connection_report_loss(process->connection);
	process->has_lost_input = !feeder_finish(&follower.feeder, follower.response);
	if (signals_are_ending() || console_failed()) {
		json_free(follower.response);
		follower.response = NULL;
	}
	if (!process->is_quiet)
		show_rest(&follower);
	strlist_free(&follower.shown_guards);
	buf_free(&follower.output);
	return follower.response;
}
