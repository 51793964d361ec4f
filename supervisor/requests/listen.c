/* `listen`: follows what the kernel writes and displays between cells. */
#include "supervisor/local/idle_stream.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"

static void
receive(struct local_session *session, struct request *request)
{
	if (!request_flag(request, "stop")) {
		idle_stream_start(session, request);
		return;
	}
	idle_stream_stop(session);
	request_succeed(request);
}

/* The remote supervisor sees all clients as one connection, so cannot tell that one has left. */
static void
on_input_ended(struct watch *watch)
{
	struct session *session = &CONTAINER_OF(watch, struct remote_session, listener_left)->base;

	session_submit(session, request_internal("listen", session->name, "stop", true));
}

static bool
receive_remote(struct remote_session *remote, struct request *request)
{
	bool stops = request_flag(request, "stop");

	if (!stops && request->connection->input_ended) {
		request_succeed(request);
		return false;
	}
	watch_cancel(&remote->listener_left);
	if (!stops) {
		connection_watch(request->connection, CONNECTION_INPUT_ENDED,
		                 &remote->listener_left, on_input_ended);
	} else if (!remote->user.upstream) {
		request_succeed(request);
		return false;
	}
	return true;
}

static const struct local_handler local_handler = {.receive = receive};

static const struct remote_handler remote_handler = {
    .receive = receive_remote, .allowance = deadlines_allow_forever, .is_endless = true};

REQUEST_TYPE(listen, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT, .local = &local_handler,
             .remote = &remote_handler);
