#include "supervisor/local/closing.h"

#include "common/log.h"
#include "supervisor/local/kernel.h"
#include "supervisor/permissions/gate.h"
#include "supervisor/remote/remote.h"
#include "supervisor/session/deletion.h"
#include "supervisor/session/handlers.h"

void
closing_release_latecomers(struct session *session)
{
	struct request_queue taken = TAILQ_HEAD_INITIALIZER(taken);
	struct request *request;

	session->is_being_kept = false;
	TAILQ_CONCAT(&taken, &session->latecomers, entry);
	while ((request = TAILQ_FIRST(&taken))) {
		TAILQ_REMOVE(&taken, request, entry);
		handle_again(request);
	}
}

void
lifecycle_close(struct session *session, enum error_code verdict, struct request *request)
{
	const char *message =
	    verdict == ERROR_SHUTTING_DOWN ? "the supervisor is shutting down" : CLOSED_MESSAGE;

	if (session->gate) {
		gate_refuse(session, verdict, message);
		return;
	}
	if (session->relay) {
		relay_end(session, verdict, message, NULL);
		return;
	}
	if (session->aside)
		lifecycle_close(session->aside, verdict, NULL);
	session_unregister(session);
	watch_cancel(&session->owner_gone);
	watch_cancel(&session->reader_drained);
	lifecycle_enter(session, SESSION_CLOSING);
	lifecycle_abort_work(session, QUEUE_ALL, verdict, message);
	lifecycle_answer_restarts(session, verdict, message);
	if (request)
		TAILQ_INSERT_TAIL(&session->waiters, request, entry);
	if (session->worker) {
		worker_finish(session->worker, settings.grace, true);
	} else {
		lifecycle_dispatch(session, &(struct event){.kind = ENDED});
	}
	closing_release_latecomers(session);
}

void
closing_discard(struct session *session, enum error_code verdict, struct request *request)
{
	deletion_start(session->name, session, NULL);
	lifecycle_close(session, verdict, request);
}

void
closing_abandon(struct session *session)
{
	if (!session->is_being_kept) {
		closing_discard(session, ERROR_ABORTED, NULL);
		return;
	}
	struct request *close = request_internal(REQUEST_CLOSE, session->name, NULL, false);

	TAILQ_INSERT_TAIL(&session->latecomers, close, entry);
}

void
lifecycle_keep(struct session *session, struct request *request)
{
	session->is_being_kept = true;
	lifecycle_abort_work(session, QUEUE_ALL, ERROR_ABORTED, CLOSED_MESSAGE);
	lifecycle_answer_restarts(session, ERROR_ABORTED, CLOSED_MESSAGE);
	TAILQ_INSERT_TAIL(&session->queue, request, entry);
	lifecycle_dispatch(session, &(struct event){.kind = KEEP});
}

void
closing_expire(struct session *session)
{
	if (session->principal) {
		lifecycle_close(session, ERROR_ABORTED, NULL);
		return;
	}
	log_info("session %s has expired", session->name);
	if (!session->is_named)
		closing_discard(session, ERROR_ABORTED, NULL);
	else if (session->options.workspace)
		lifecycle_keep(session,
		               request_internal(REQUEST_CLOSE, session->name, "keep", true));
	else
		lifecycle_close(session, ERROR_ABORTED, NULL);
}

void
lifecycle_fail_to_begin(struct session *session, enum error_code code, const char *message)
{
	struct request *request;

	/* The others are told what they would have been, had they waited for the `open`. */
	TAILQ_FOREACH (request, &session->queue, entry)
		request_reject(request,
		               queue_is_opening(request) || session->principal ? code
		                                                               : ERROR_NO_SESSION,
		               message);
	if (!session->is_unborn || !session->was_stored) {
		lifecycle_close(session, ERROR_NO_SESSION, NULL);
		return;
	}
	/* The fork is refused once its chain has gone, lest whoever asked should find that. */
	if ((request = TAILQ_FIRST(&session->queue)) && request->type == REQUEST_FORK)
		TAILQ_REMOVE(&session->queue, request, entry);
	else
		request = NULL;
	closing_discard(session, ERROR_NO_SESSION, request);
}

static void
on_cleared(void *context)
{
	struct session *session = context;
	struct request *request;

	while ((request = TAILQ_FIRST(&session->waiters))) {
		TAILQ_REMOVE(&session->waiters, request, entry);
		if (request->verdict)
			request_fail(request, request->verdict, "%s", request->pending_message);
		else if (session->close_failure)
			request_fail(request, ERROR_STORAGE_FAILED,
			             "the session has ended, but its checkpoints remain: %s",
			             session->close_failure);
		else
			request_succeed(request);
	}
	session_free(session);
}

void
lifecycle_retain(struct session *session)
{
	session->users++;
}

void
lifecycle_release(struct session *session)
{
	if (--session->users == 0)
		folder_leave(session->options.folder, session->options.workspace, on_cleared,
		             session);
}
