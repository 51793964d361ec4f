/* `cancel`: stops a run by its id, whether the run is queued or running. */
#include "supervisor/local/background.h"
#include "supervisor/local/process.h"
#include "supervisor/local/run.h"
#include "supervisor/local/runs.h"
#include "supervisor/local/session.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/stream.h"

static void
receive(struct local_session *session, struct request *request)
{
	struct run *run = runs_named(session, request);
	struct request *queued;

	if (!run)
		return;
	if (run->process) {
		process_cancel(run->process, request);
		return;
	}
	if (run_has_ended(run)) {
		request_succeed(request);
		return;
	}
	/* A run that has left its worker has finished, and is only being cleaned up. */
	run->is_cancelled |= run->worker || run->state == RUN_QUEUED;
	TAILQ_FOREACH (queued, &session->queue, entry)
		if (queued->run == run)
			request_reject(queued, ERROR_ABORTED, "cancelled");
	if (run->is_background)
		background_abort(run, ERROR_ABORTED, "cancelled");
	else
		run_interrupt(run, true);
	if (run->state == RUN_QUEUED)
		request_succeed(request);
	else
		stream_await_end(&run->stream, request);
}

static const struct local_handler local_handler = {.receive = receive};

REQUEST_TYPE(cancel, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT, .local = &local_handler);
