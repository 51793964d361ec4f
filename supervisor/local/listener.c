#include "supervisor/local/listener.h"

#include "common/alloc.h"
#include "protocol/caps.h"
#include "supervisor/local/questions.h"
#include "supervisor/local/streamer.h"
#include "supervisor/session/stream.h"

struct listener {
	struct stream stream;
	struct local_session *session;
	struct streamer streamer;
	struct watch input_ended;
};

static void
respond(struct stream *stream UNUSED, struct request *request, bool is_attached UNUSED)
{
	request_succeed(request);
}

static void
destroy(struct stream *stream)
{
	free(CONTAINER_OF(stream, struct listener, stream));
}

static void
on_input_ended(struct watch *watch)
{
	listener_stop(CONTAINER_OF(watch, struct listener, input_ended)->session);
}

void
listener_start(struct local_session *session, struct request *request)
{
	static const struct stream_ops ops = {respond, destroy};
	size_t max_output = session->base.options.max_output;

	if (request->connection->input_ended) {
		request_succeed(request);
		return;
	}
	listener_stop(session);

	struct listener *listener = session->listener = xcalloc(1, sizeof(*listener));

	listener->session = session;
	stream_init(&listener->stream, &ops, NULL,
	            MAX(request->frame_cap, max_frame_bytes(max_output)));
	stream_add_sender(&listener->stream, request);
	streamer_start(&listener->streamer, &listener->stream, max_output);
	connection_watch(request->connection, CONNECTION_INPUT_ENDED, &listener->input_ended,
	                 on_input_ended);
}

void
listener_stop(struct local_session *session)
{
	struct listener *listener = session->listener;

	if (!listener)
		return;
	session->listener = NULL;
	watch_cancel(&listener->input_ended);
	streamer_stop(&listener->streamer);
	stream_end(&listener->stream);
	stream_release(&listener->stream);
}

void
listener_take_output(struct local_session *session, enum std_stream stream, const char *text,
                     size_t len)
{
	/* What a kernel writes as it fails to start goes into the error. */
	if (session->listener && session->state != LOCAL_STARTING &&
	    session->state != LOCAL_RETRYING)
		streamer_add(&session->listener->streamer, stream, text, len);
	else
		capture_add(&session->output[stream], text, len);
}

void
listener_take_worker_call(struct local_session *session, struct worker_call *worker_call)
{
	struct listener *listener = session->listener;

	if (!listener || !session->worker ||
	    !questions_take_output(&(struct destination){session, session->worker,
	                                                 &listener->stream, &listener->streamer,
	                                                 NULL},
	                           worker_call))
		worker_call_fail(worker_call, "no cell is running");
}

void
listener_flush(struct local_session *session)
{
	struct listener *listener = session->listener;

	if (!listener)
		return;
	streamer_stop(&listener->streamer);
	stream_flush(&listener->stream);
	streamer_start(&listener->streamer, &listener->stream, session->base.options.max_output);
}
