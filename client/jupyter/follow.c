#include "client/jupyter/follow.h"

#include <string.h>

#include "client/approval.h"
#include "client/jupyter/contents.h"
#include "common/clock.h"
#include "protocol/json_write.h"

/* An undelivered `input_request` is sent again after this long. */
#define RETRY_SECONDS 0.05

/* Until a cell has run this long, a comm's message keeps its place behind earlier cells. */
#define READ_AHEAD_SECONDS 0.1

/* What a console answers for Ctrl-D. */
#define END_OF_INPUT "\x04"

struct following {
	struct kernel *kernel;
	const struct request *request;

	struct buf *payloads;

	struct json *input_request; /* the input_request that is not yet answered */
	bool has_asked;
	double retry_at;

	bool has_progress_line;
	double erase_at; /* the time to empty that line; or NO_DEADLINE if it is empty */
};

static void
show_progress(struct following *following, const char *message)
{
	output_show_progress(following->kernel, following->request, message,
	                     following->has_progress_line);
	following->has_progress_line = true;
	following->erase_at = clock_now() + PROGRESS_SHOWN_MS / 1000.0;
}

static void
erase_progress(struct following *following)
{
	if (following->erase_at != NO_DEADLINE)
		output_show_progress(following->kernel, following->request, NULL, true);
	following->erase_at = NO_DEADLINE;
}

static void
send_input_request(struct following *following)
{
	struct channels *channels = following->kernel->channels;
	const struct json *input_request = following->input_request;

	if (!input_request || following->has_asked)
		return;
	struct buf *out = channels_begin(channels);
	json_put_string(out, "prompt", text_of(input_request, "prompt"));
	json_put_bool(out, "password", json_bool(json_get(input_request, "password"), false));
	following->has_asked = channels_ask(channels, following->request);
	following->retry_at = clock_now() + RETRY_SECONDS;
}

static void
take_answer(struct following *following)
{
	struct connection *connection = &following->kernel->session.connection;
	struct request *reply = channels_receive(following->kernel->channels, CHANNEL_STDIN);

	if (reply && following->input_request && following->has_asked &&
	    strcmp(reply->message.type, "input_reply") == 0) {
		const struct json *value = json_get(reply->message.content, "value");
		struct buf *out = connection_begin_answer(connection, "input_response");

		json_put_value(out, "call", json_get(following->input_request, "call"));
		if (json_string(value) && !json_equals(value, END_OF_INPUT))
			json_put_value(out, "text", value);
		connection_send(connection);
		json_free(following->input_request);
		following->input_request = NULL;
	}
	request_free(reply);
}

/* Takes the frame over. */
static void
pass_frame(struct following *following, struct json *frame)
{
	const struct json *type = json_get(frame, "type");
	struct kernel *kernel = following->kernel;

	if (json_equals(type, "progress"))
		show_progress(following, text_of(frame, "message"));
	else
		erase_progress(following);
	if (json_equals(type, "input_request")) {
		output_release_text(kernel);
		json_free(following->input_request);
		following->input_request = frame;
		following->has_asked = false;
		send_input_request(following);
		return;
	}
	if (json_equals(type, "pending_approval")) {
		approval_announce(&kernel->session.connection, frame);
		output_show_notices(kernel, following->request->parent);
	}
	if (json_equals(type, "payload") && following->payloads)
		put_object(following->payloads, NULL, json_get(frame, "data"));
	if (json_equals(type, "result") && following->request->is_numbered)
		history_note_result(&kernel->history, json_get(frame, "text"));
	output_publish_frame(kernel, following->request->parent, frame);
	json_free(frame);
}

static struct json *
follow(struct following *following, int64_t id)
{
	struct json *frame;

	for (;;) {
		bool has_unsent = following->input_request && !following->has_asked;
		enum event event =
		    kernel_wait(following->kernel, CHANNEL_STDIN,
		                has_unsent ? following->retry_at : following->erase_at, &frame);

		switch (event) {
		case EVENT_FRAME:
			if (kernel_is_answered(following->kernel, id, frame))
				return frame;
			if (json_integer(json_get(frame, "id"), -1) == id)
				pass_frame(following, frame);
			else
				json_free(frame);
			break;
		case EVENT_MESSAGE:
			take_answer(following);
			break;
		case EVENT_DEADLINE:
			erase_progress(following);
			send_input_request(following);
			break;
		case EVENT_NOTICE:
			output_show_notices(following->kernel, following->request->parent);
			break;
		case EVENT_LOST:
		case EVENT_EXITING:
			return kernel_give_up(event);
		}
	}
}

struct json *
follow_cell(struct kernel *kernel, const struct request *request, struct buf *payloads)
{
	struct following following = {.kernel = kernel, .request = request, .payloads = payloads};

	kernel->busy_with = request->parent;
	if (kernel_has_ipython(kernel))
		kernel->read_ahead_at = clock_now() + READ_AHEAD_SECONDS;

	struct json *response = follow(&following, kernel_send(kernel));

	erase_progress(&following);
	kernel->busy_with = NULL;
	kernel->read_ahead_at = NO_DEADLINE;
	output_release_text(kernel);
	json_free(following.input_request);
	return response;
}
