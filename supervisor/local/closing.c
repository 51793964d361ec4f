#include "supervisor/local/closing.h"

#include "common/alloc.h"
#include "supervisor/local/fork.h"
#include "supervisor/local/idle_stream.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/queue.h"
#include "supervisor/permissions/connection_log.h"
#include "supervisor/session/deletion.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"

void
closing_start(struct local_session *session, enum error_code code, struct request *request)
{
	const char *message = code == ERROR_SHUTTING_DOWN ? SHUTDOWN_MESSAGE : CLOSED_MESSAGE;

	if (session->auxiliary)
		closing_start(session->auxiliary, code, NULL);
	if (session->parent)
		session->parent->auxiliary = NULL;
	session->parent = NULL;
	fork_leave_lineage(session);
	session_end(&session->base);
	ports_close(session);
	decider_close(&session->decider);
	connection_log_flush(session->base.name);
	watch_cancel(&session->reader_drained);
	lifecycle_enter(session, LOCAL_CLOSING);
	lifecycle_abort_work(session, QUEUE_ALL, code, message);
	lifecycle_answer_restarts(session, code, message);
	idle_stream_stop(session);
	if (request)
		TAILQ_INSERT_TAIL(&session->waiters, request, entry);
	if (session->worker)
		worker_finish(session->worker, settings.grace, true);
	else
		lifecycle_dispatch(session, &(struct event){.kind = ENDED});
	session_answer_waiting(&session->base, code, message);
}

static void
on_deleted(void *context, enum error_code code UNUSED, const char *failure)
{
	struct local_session *session = context;

	session->deletion_failure = xstrdup(failure);
	session_release(&session->base);
}

void
closing_discard(struct local_session *session, enum error_code code, struct request *request)
{
	if (deletion_start(session->base.name, session->base.is_named, on_deleted, session))
		session_retain(&session->base);
	closing_start(session, code, request);
}

void
closing_keep(struct local_session *session, struct request *request)
{
	session->base.phase = SESSION_CLOSING;
	lifecycle_abort_work(session, QUEUE_ALL, ERROR_ABORTED, CLOSED_MESSAGE);
	lifecycle_answer_restarts(session, ERROR_ABORTED, CLOSED_MESSAGE);
	TAILQ_INSERT_TAIL(&session->queue, request, entry);
	lifecycle_dispatch(session, &(struct event){.kind = KEEP});
}

void
closing_fail_open(struct local_session *session, enum error_code code, const char *message)
{
	struct request *request;

	/* The other requests get the answer that they would have had after the `open` failed. */
	TAILQ_FOREACH (request, &session->queue, entry)
		request_reject(
		    request, queue_is_opening(request) || session->parent ? code : ERROR_NO_SESSION,
		    message);
	if (!session->origin.has_forked_chain) {
		closing_start(session, ERROR_NO_SESSION, NULL);
		return;
	}
	/*
	 * Fail the `fork` only after deleting its checkpoints, so that its client cannot find them.
	 */
	if ((request = TAILQ_FIRST(&session->queue)) && request_is(request, REQUEST_FORKS))
		TAILQ_REMOVE(&session->queue, request, entry);
	else
		request = NULL;
	closing_discard(session, ERROR_NO_SESSION, request);
}

void
closing_answer(struct local_session *session)
{
	struct request *request;

	while ((request = request_queue_take(&session->waiters))) {
		if (request->pending_error)
			request_fail(request, request->pending_error, "%s",
			             request->pending_message);
		else if (session->deletion_failure)
			request_fail(request, ERROR_STORAGE_FAILED,
			             "the session has ended, but its checkpoints remain: %s",
			             session->deletion_failure);
		else
			request_succeed(request);
	}
}
