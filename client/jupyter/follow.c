#include "client/jupyter/follow.h"

#include <string.h>

#include "client/approval.h"
#include "client/cell.h"
#include "client/jupyter/contents.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "protocol/json_write.h"

/*
 * Text is batched for this long: a notebook server discards the output of a kernel that sends a
 * thousand messages a second. An undelivered `input_request` is retried at the same interval.
 */
#define PAUSE_SECONDS 0.05

/* What a console answers for Ctrl-D. */
#define END_OF_INPUT "\x04"

struct following {
	struct kernel *kernel;
	const struct request *request;

	struct buf held[ERR + 1];
	enum std_stream held_first; /* 0 if no text is held */
	double pause_ends;

	struct json *input_request; /* the input_request that is not yet answered */
	bool has_asked;
};

static void
publish_text(struct kernel *kernel, const struct request *request, enum std_stream stream,
             struct buf *text)
{
	if (text->len == 0)
		return;
	struct buf *out = channels_begin(kernel->channels);

	json_put_string(out, "name", stream == OUT ? "stdout" : "stderr");
	json_put_text(out, "text", text->data, text->len);
	channels_publish(kernel->channels, request, "stream");
	buf_clear(text);
}

void
show_notices(struct kernel *kernel, const struct request *request)
{
	publish_text(kernel, request, ERR, &kernel->notices);
}

static void
hold_text(void *context, enum std_stream stream, const char *text, size_t len)
{
	struct following *following = context;

	if (!following->held_first) {
		following->held_first = stream;
		following->pause_ends = clock_now() + PAUSE_SECONDS;
	}
	buf_add(&following->held[stream], text, len);
}

static void
release_text(struct following *following)
{
	enum std_stream first = following->held_first, second = first == OUT ? ERR : OUT;

	if (!first)
		return;
	publish_text(following->kernel, following->request, first, &following->held[first]);
	publish_text(following->kernel, following->request, second, &following->held[second]);
	following->held_first = 0;
}

static void
put_loss(struct buf *out, const char *loss)
{
	char *text = xasprintf("cellar: %s", loss);

	json_open(out, "data", '{');
	json_put_string(out, "text/plain", text);
	json_close(out, '}');
	free(text);
}

/* `loss` is NULL, or a note that replaces the display's data. */
static void
publish_display(struct following *following, const struct json *frame, const char *loss)
{
	struct channels *channels = following->kernel->channels;
	const struct json *id = json_get(frame, "display_id");
	bool is_update = json_string(id) && json_bool(json_get(frame, "update"), false);
	struct buf *out = channels_begin(channels);

	if (loss)
		put_loss(out, loss);
	else
		put_object(out, "data", json_get(frame, "data"));
	put_object(out, "metadata", json_get(frame, "metadata"));
	json_open(out, "transient", '{');
	if (json_string(id))
		json_put_value(out, "display_id", id);
	json_close(out, '}');
	channels_publish(channels, following->request,
	                 is_update ? "update_display_data" : "display_data");
}

static void
publish_clearing(struct following *following, const struct json *frame)
{
	struct channels *channels = following->kernel->channels;

	json_put_bool(channels_begin(channels), "wait", json_bool(json_get(frame, "wait"), false));
	channels_publish(channels, following->request, "clear_output");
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
	following->pause_ends = clock_now() + PAUSE_SECONDS;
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
	const struct json *type = json_get(frame, "type"), *error = json_get(frame, "error");

	if (json_is_given(error) || !json_equals(type, "stream"))
		release_text(following);
	if (json_equals(type, "input_request")) {
		json_free(following->input_request);
		following->input_request = frame;
		following->has_asked = false;
		send_input_request(following);
		return;
	}
	if (json_equals(type, "pending_approval")) {
		approval_announce(&following->kernel->session.connection, frame);
		show_notices(following->kernel, following->request);
	}
	char *loss = frame_loss(frame);

	if (json_equals(type, "stream"))
		cell_pass_stream(&(struct cell_sink){hold_text, .context = following}, frame);
	else if (json_equals(type, "display"))
		publish_display(following, frame, loss);
	else if (json_equals(type, "clear_output"))
		publish_clearing(following, frame);
	/* What an update replaces may be in another cell, or have been cleared. */
	if (loss &&
	    (!json_equals(type, "display") || json_bool(json_get(frame, "update"), false))) {
		notify("%s", loss);
		show_notices(following->kernel, following->request);
	}
	free(loss);
	json_free(frame);
}

static struct json *
follow(struct following *following, int64_t id)
{
	struct json *frame;

	for (;;) {
		bool has_unsent =
		    following->held_first || (following->input_request && !following->has_asked);
		enum event event =
		    kernel_wait(following->kernel, CHANNEL_STDIN,
		                has_unsent ? following->pause_ends : NO_DEADLINE, &frame);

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
			release_text(following);
			send_input_request(following);
			break;
		case EVENT_NOTICE:
			release_text(following);
			show_notices(following->kernel, following->request);
			break;
		case EVENT_LOST:
		case EVENT_EXITING:
			return kernel_give_up(event);
		}
	}
}

struct json *
follow_cell(struct kernel *kernel, const struct request *request)
{
	struct following following = {.kernel = kernel, .request = request};
	struct json *response = follow(&following, kernel_send(kernel));

	release_text(&following);
	buf_free(&following.held[OUT]);
	buf_free(&following.held[ERR]);
	json_free(following.input_request);
	return response;
}
