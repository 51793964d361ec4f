#include "supervisor/local/questions.h"

#include "protocol/json_write.h"
#include "supervisor/base/register.h"
#include "supervisor/local/run_input.h"

#define MAX_OMITTED_AT_ONCE (INT64_C(1) << 36)

static worker_call_handler *handlers[UINT8_MAX + 1];
static output_handler *output_handlers[UINT8_MAX + 1];

static void
on_input(struct call *call, const struct json *answer)
{
	struct run *run = CONTAINER_OF(call, struct run, input);
	const struct json *text = json_get(answer, "text");

	worker_send_input(run->worker, run->input_serial, json_string(text), json_length(text));
	run_resume_clock(run);
}

bool
questions_ask_input(struct run *run, struct record *record)
{
	struct input_header header;
	struct request *listener;

	if (!record_take(record, &header, sizeof(header)))
		return false;
	/* The cell has given up on an earlier request. */
	if (run->input.number) {
		call_cancel(&run->input);
		run_resume_clock(run);
	}
	if (header.end_of_file)
		return true;
	worker_drain(run->worker);
	if (!run->takes_input || !(listener = stream_listener(&run->stream)) ||
	    !call_open(&run->input, listener->connection, on_input)) {
		worker_send_input(run->worker, header.serial, NULL, 0);
		return true;
	}
	run->input_serial = header.serial;

	struct buf *out = frame_begin(listener, "input_request");
	json_put_integer(out, "call", run->input.number);
	json_put_text(out, "prompt", record->payload, record->len);
	json_put_bool(out, "password", header.password);
	frame_end(listener);
	run_pause_clock(run);
	return true;
}

void
questions_await_pipe(struct run *run, bool is_awaiting)
{
	is_awaiting &= run->sent && !run->sent->is_closed;
	if (is_awaiting && !run->awaits_pipe)
		run_pause_clock(run);
	else if (!is_awaiting && run->awaits_pipe)
		run_resume_clock(run);
	run->awaits_pipe = is_awaiting;
}

/*
 * Tells the kernel how many characters of a large write to leave out. Nothing is left out until the
 * capture is full, and enough of the text's end must remain to fill the tails.
 */
static void
omit(struct run *run, struct worker_call *worker_call)
{
	struct buf answer = {0}, why = {0};
	struct json *fields = worker_call_parse(worker_call, &why);
	int64_t coming = MIN(json_integer(json_get(fields, "characters"), 0), MAX_OMITTED_AT_ONCE);
	int64_t omitted = 0;

	worker_drain(run->worker);
	for (enum std_stream stream = 0; stream < STREAMS; stream++) {
		struct capture *output = &run->output[stream];

		if (!worker_has_pipe(run->worker, stream,
		                     json_integer(json_get(fields, "pipe"), 0)) ||
		    output->chars < output->head_limit + output->tail.limit || coming <= 0)
			continue;
		omitted = MAX(0, coming - (int64_t)MAX(output->tail.limit, NEWEST_CHARS));
		output->chars += omitted;
		streamer_skip(&run->streamer, stream, omitted);
	}
	json_put_integer(&answer, NULL, omitted);
	worker_call_answer(worker_call, answer.data, answer.len);
	json_free(fields);
	buf_free(&answer);
	buf_free(&why);
}

void
questions_register(enum worker_call_kind kind, worker_call_handler *handle)
{
	handlers[kind] = handle;
}

REGISTER(omission, questions_register(WORKER_CALL_OMISSION, omit));

void
questions_register_output(enum worker_call_kind kind, output_handler *handle)
{
	output_handlers[kind] = handle;
}

static void
drain(const struct destination *to, struct worker_call *worker_call)
{
	worker_drain(to->worker);
	worker_call_answer(worker_call, NULL, 0);
}

REGISTER(drain, questions_register_output(WORKER_CALL_DRAIN, drain));

bool
questions_take_output(const struct destination *to, struct worker_call *worker_call)
{
	output_handler *handle = output_handlers[(uint8_t)worker_call->kind];

	if (handle)
		handle(to, worker_call);
	return handle;
}

void
questions_take_worker_call(struct run *run, struct worker_call *worker_call)
{
	if (questions_take_output(
	        &(struct destination){run->session, run->worker, &run->stream, &run->streamer, run},
	        worker_call))
		return;
	if (handlers[(uint8_t)worker_call->kind])
		handlers[(uint8_t)worker_call->kind](run, worker_call);
	else
		worker_call_fail(worker_call, "this supervisor has no such worker call");
}

void
questions_withdraw(struct run *run)
{
	while (!LIST_EMPTY(&run->waits))
		LIST_FIRST(&run->waits)->withdraw(LIST_FIRST(&run->waits));
	call_cancel(&run->input);
}
