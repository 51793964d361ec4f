#include "supervisor/local/idle_stream.h"

#include "common/alloc.h"
#include "protocol/caps.h"
#include "supervisor/local/questions.h"
#include "supervisor/local/streamer.h"
#include "supervisor/session/stream.h"

struct idle_stream {
	struct stream stream;
	struct local_session *session;
	struct streamer streamer;
	struct watch input_ended;
};

static void
respond(struct stream *stream UNUSED, struct request *request, bool is_attached UNUSED)
{
	if (request->pending_error)
		request_fail(request, request->pending_error, "%s", request->pending_message);
	else
		request_succeed(request);
}

static void
destroy(struct stream *stream)
{
	free(CONTAINER_OF(stream, struct idle_stream, stream));
}

static void
on_input_ended(struct watch *watch)
{
	idle_stream_stop(CONTAINER_OF(watch, struct idle_stream, input_ended)->session);
}

void
idle_stream_start(struct local_session *session, struct request *request)
{
	static const struct stream_ops ops = {respond, destroy};
	size_t max_output = session->base.options.max_output;

	if (request->connection->input_ended) {
		request_succeed(request);
		return;
	}
	idle_stream_stop(session);

	struct idle_stream *idle = session->idle_stream = xcalloc(1, sizeof(*idle));

	idle->session = session;
	stream_init(&idle->stream, &ops, NULL,
	            MAX(request->frame_cap, max_frame_bytes(max_output)));
	stream_add_sender(&idle->stream, request);
	streamer_start(&idle->streamer, &idle->stream, max_output);
	connection_watch(request->connection, CONNECTION_INPUT_ENDED, &idle->input_ended,
	                 on_input_ended);
	for (enum std_stream stream = 0; stream < STREAMS; stream++) {
		struct buf earlier = {0};

		capture_render(&session->output[stream], &earlier);
		capture_clear(&session->output[stream]);
		streamer_add(&idle->streamer, stream, buf_string(&earlier), earlier.len);
		buf_free(&earlier);
	}
}

struct request *
idle_stream_request(const struct local_session *session)
{
	return session->idle_stream ? stream_sender(&session->idle_stream->stream) : NULL;
}

void
idle_stream_stop(struct local_session *session)
{
	struct idle_stream *idle = session->idle_stream;

	if (!idle)
		return;
	session->idle_stream = NULL;
	watch_cancel(&idle->input_ended);
	streamer_stop(&idle->streamer);
	stream_end(&idle->stream);
	stream_release(&idle->stream);
}

void
idle_stream_take_output(struct local_session *session, enum std_stream stream, const char *text,
                        size_t len)
{
	/* What a kernel writes as it fails to start goes into the error. */
	if (session->idle_stream && session->state != LOCAL_STARTING &&
	    session->state != LOCAL_RETRYING)
		streamer_add(&session->idle_stream->streamer, stream, text, len);
	else
		capture_add(&session->output[stream], text, len);
}

void
idle_stream_take_worker_call(struct local_session *session, struct worker_call *worker_call)
{
	struct idle_stream *idle = session->idle_stream;

	if (!idle || !session->worker ||
	    !questions_take_output(&(struct destination){session, session->worker, &idle->stream,
	                                                 &idle->streamer, NULL},
	                           worker_call))
		worker_call_fail(worker_call, "no cell is running");
}

void
idle_stream_flush(struct local_session *session)
{
	struct idle_stream *idle = session->idle_stream;

	if (!idle)
		return;
	streamer_stop(&idle->streamer);
	stream_flush(&idle->stream);
	streamer_start(&idle->streamer, &idle->stream, session->base.options.max_output);
}
