#include "client/jupyter/kernel.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "client/console.h"
#include "client/jupyter/queue.h"
#include "client/signals.h"
#include "common/clock.h"
#include "common/log.h"
#include "protocol/json_write.h"

/* ZeroMQ does not tell when its queues have drained. */
#define CONGESTED_POLL_MS 10

static void
stop_waiting(struct kernel *kernel)
{
	kernel->interrupter = (struct interrupter){0};
	kernel->is_waiting = false;
}

static void
forget_session(struct kernel *kernel)
{
	session_leave(&kernel->session);
	kernel->has_session = false;
	kernel->listen_id = 0;
	comms_close_all(kernel);
	stop_waiting(kernel);
	notify("the session had ended, so this is a new one, without its variables");
}

int64_t
kernel_send(struct kernel *kernel)
{
	kernel->is_waiting = true;
	return connection_send(&kernel->session.connection);
}

bool
kernel_has_ipython(const struct kernel *kernel)
{
	return kernel->has_session && json_bool(json_get(kernel->session.opened, "ipython"), false);
}

bool
kernel_takes_counts(const struct kernel *kernel)
{
	return json_get(kernel->session.opened, "ipython");
}

const char *
kernel_last_cell(const struct kernel *kernel)
{
	return kernel->last_cell ?: NO_PARENT;
}

void
kernel_publish_state(struct kernel *kernel, const char *parent, const char *state)
{
	output_release_text(kernel);
	json_put_string(channels_begin(kernel->channels), "execution_state", state);
	channels_publish(kernel->channels, parent, "status");
}

void
kernel_finish(struct kernel *kernel, struct request *request)
{
	kernel_publish_state(kernel, request->parent, "idle");
	/* A front end shows the latest state, whichever request that was for. */
	if (kernel->busy_with && request->channel == CHANNEL_SHELL)
		kernel_publish_state(kernel, kernel->busy_with, "busy");
	request_free(request);
}

void
kernel_interrupt(struct kernel *kernel)
{
	if (kernel->has_session && (kernel->is_waiting || kernel->comms.passed_count > 0))
		interrupter_send(&kernel->interrupter, &kernel->session);
}

static zmq_pollitem_t
descriptor_item(int fd, bool for_output)
{
	return (zmq_pollitem_t){.fd = fd, .events = ZMQ_POLLIN | (for_output ? ZMQ_POLLOUT : 0)};
}

static bool
reads_ahead(const struct kernel *kernel)
{
	return kernel->read_ahead_at != NO_DEADLINE && kernel->read_ahead_at <= clock_now() &&
	       !queue_is_full(kernel);
}

/* An item that is never ready, unless it `is_wanted`. */
static zmq_pollitem_t
channel_item(const struct kernel *kernel, enum channel channel, bool is_wanted)
{
	if (!is_wanted || (channel == CHANNEL_SHELL && comms_are_congested(&kernel->comms)))
		return descriptor_item(-1, false);
	return channels_item(kernel->channels, channel);
}

/* One round of waiting. Returns whether the channel has a message. */
static bool
poll_sources(struct kernel *kernel, enum channel channel, long timeout_ms)
{
	enum {
		WANTED,
		AHEAD,
		CONTROL,
		SUBSCRIPTIONS,
		SUPERVISOR,
		SIGNALS,
		LAUNCHER
	};
	struct connection *connection = &kernel->session.connection;
	zmq_pollitem_t items[] = {
	    [WANTED] = channel_item(kernel, channel, true),
	    [AHEAD] = channel_item(kernel, CHANNEL_SHELL, reads_ahead(kernel)),
	    [CONTROL] = channels_item(kernel->channels, CHANNEL_CONTROL),
	    [SUBSCRIPTIONS] = channels_item(kernel->channels, CHANNEL_IOPUB),
	    [SUPERVISOR] =
	        descriptor_item(kernel->has_session ? connection->fd : -1, connection->out.len > 0),
	    [SIGNALS] = descriptor_item(signals_fd(), false),
	    [LAUNCHER] = descriptor_item(kernel->launcher, false),
	};
	struct request *request;

	if (channels_are_congested(kernel->channels)) {
		items[SUPERVISOR] = descriptor_item(-1, false);
		timeout_ms = CONGESTED_POLL_MS;
	}
	if (zmq_poll(items, COUNT_OF(items), timeout_ms) < 0 && errno != EINTR)
		fatal("cannot wait for a message: %s", zmq_strerror(errno));
	if (items[SUBSCRIPTIONS].revents)
		request_free(channels_receive(kernel->channels, CHANNEL_IOPUB));
	if (items[SUPERVISOR].revents)
		connection_transfer(connection);
	if (items[SIGNALS].revents && signals_take() == SIGINT)
		kernel_interrupt(kernel);
	if (items[CONTROL].revents &&
	    (request = channels_receive(kernel->channels, CHANNEL_CONTROL)))
		kernel->serve(kernel, request);
	if (items[AHEAD].revents && (request = channels_receive(kernel->channels, CHANNEL_SHELL)))
		queue_take_ahead(kernel, request);
	kernel->is_exiting |= items[LAUNCHER].revents != 0;
	return items[WANTED].revents;
}

static double
earlier(double a, double b)
{
	return a == NO_DEADLINE || b == NO_DEADLINE ? MAX(a, b) : MIN(a, b);
}

static double
next_wake(const struct kernel *kernel, double deadline, double now)
{
	double wake_at = earlier(deadline, kernel->interrupter.warn_at);

	if (kernel->held.count > 0)
		wake_at = earlier(wake_at, kernel->held.release_at);
	return kernel->read_ahead_at > now ? earlier(wake_at, kernel->read_ahead_at) : wake_at;
}

/* Takes over a frame that no caller waits for. */
static bool
take_other_frame(struct kernel *kernel, struct json *frame)
{
	if (!kernel->listen_id || json_integer(json_get(frame, "id"), 0) != kernel->listen_id)
		return comms_take_frame(kernel, frame);
	if (!json_equals(json_get(frame, "type"), "response"))
		output_publish_frame(kernel, kernel_last_cell(kernel), frame);
	else
		kernel->listen_id = 0;
	json_free(frame);
	return true;
}

enum event
kernel_wait(struct kernel *kernel, enum channel channel, double deadline, struct json **frame)
{
	struct connection *connection = &kernel->session.connection;

	for (*frame = NULL;;) {
		double now = clock_now();

		if (kernel->held.count > 0 && kernel->held.release_at <= now)
			output_release_text(kernel);

		double wake_at = next_wake(kernel, deadline, now);

		if ((kernel->is_exiting |= signals_are_ending()))
			return EVENT_EXITING;
		if (deadline != NO_DEADLINE && deadline <= now)
			return EVENT_DEADLINE;
		if (kernel->has_session && (*frame = connection_take_frame(connection))) {
			interrupter_observe(&kernel->interrupter, &kernel->session, *frame);
			if (!take_other_frame(kernel, *frame))
				return EVENT_FRAME;
			*frame = NULL;
			continue;
		}
		if (interrupter_warn(&kernel->interrupter))
			return EVENT_NOTICE;
		if (kernel->has_session && connection->lost) {
			connection_report_loss(connection);
			forget_session(kernel);
			return EVENT_LOST;
		}
		if (poll_sources(kernel, channel,
		                 wake_at == NO_DEADLINE ? -1
		                                        : lround(ceil((wake_at - now) * 1000))) &&
		    !kernel->is_exiting)
			return EVENT_MESSAGE;
	}
}

struct json *
kernel_refusal(enum error_code code, const char *message)
{
	struct buf text = {0}, why = {0};

	json_open(&text, NULL, '{');
	json_open(&text, "error", '{');
	json_put_string(&text, "code", error_name(code));
	json_put_string(&text, "message", message);
	json_close(&text, '}');
	json_close(&text, '}');

	struct json *response = json_parse(text.data, text.len, &(struct json_rules){0}, &why);
	if (!response)
		fatal("cannot read our own JSON: %s", buf_string(&why));
	buf_free(&text);
	return response;
}

struct json *
kernel_give_up(enum event event)
{
	if (event == EVENT_EXITING)
		return kernel_refusal(ERROR_SHUTTING_DOWN, "the kernel is shutting down");
	return kernel_refusal(ERROR_NO_SESSION, "the supervisor has gone, and the session with it");
}

bool
kernel_is_answered(struct kernel *kernel, int64_t id, const struct json *frame)
{
	if (!json_equals(json_get(frame, "type"), "response") ||
	    json_integer(json_get(frame, "id"), id) != id)
		return false;
	stop_waiting(kernel);
	if (has_error_code(frame, ERROR_NO_SESSION) || has_error_code(frame, ERROR_SHUTTING_DOWN))
		forget_session(kernel);
	return true;
}

struct json *
kernel_ask(struct kernel *kernel)
{
	int64_t id = kernel_send(kernel);
	size_t earlier_notices = kernel->notices.len;
	struct json *frame;

	for (;;) {
		enum event event = kernel_wait(kernel, CHANNEL_STDIN, NO_DEADLINE, &frame);

		if (event == EVENT_LOST || event == EVENT_EXITING)
			return kernel_give_up(event);
		if (event == EVENT_NOTICE) /* no cell can show it now, and later it is stale */
			buf_truncate(&kernel->notices, earlier_notices);
		if (event == EVENT_MESSAGE) /* a reply to no input_request */
			request_free(channels_receive(kernel->channels, CHANNEL_STDIN));
		if (kernel_is_answered(kernel, id, frame))
			return frame;
		json_free(frame);
	}
}

static void
learn_language(struct kernel *kernel)
{
	kernel->language =
	    language_named(text_of(kernel->session.opened, "language")) ?: kernel->language;

	struct buf *request = session_begin(&kernel->session, "execute");
	json_put_string(request, "code", kernel->language->version_code);
	json_put_bool(request, "silent", true);

	struct json *response = kernel_ask(kernel);
	const char *text = text_of(response, "stdout");

	snprintf(kernel->version, sizeof(kernel->version), "%.*s", (int)strspn(text, "0123456789."),
	         text);
	json_free(response);
}

struct json *
kernel_open_session(struct kernel *kernel)
{
	struct buf complaints = {0};

	if (kernel->has_session)
		return NULL;
	console_divert(&complaints);
	kernel->has_session = session_open(&kernel->session, kernel->options,
	                                   &(struct session_defaults){.starts_here = true,
	                                                              .has_no_time_limits = true,
	                                                              .prefers_ipython = true,
	                                                              .is_server = true});
	console_divert(NULL);
	if (kernel->has_session)
		learn_language(kernel);
	if (kernel->has_session) {
		buf_free(&complaints);
		return NULL;
	}
	if (complaints.len > 0)
		buf_truncate(&complaints, complaints.len - 1);
	else
		buf_add_string(&complaints, "the session was stopped as it started");
	complain_at_length(buf_string(&complaints));

	struct json *refusal = kernel_refusal(ERROR_NO_SESSION, buf_string(&complaints));
	buf_free(&complaints);
	return refusal;
}

void
kernel_close_session(struct kernel *kernel)
{
	if (!kernel->has_session)
		return;
	while (signals_take())
		continue;
	session_begin(&kernel->session, "close");
	json_free(connection_ask(&kernel->session.connection));
	session_leave(&kernel->session);
	kernel->has_session = false;
	comms_close_all(kernel);
}
