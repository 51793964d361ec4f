#include "supervisor/local/queue.h"

#include "supervisor/local/run.h"
#include "supervisor/local/runs.h"
#include "supervisor/session/open.h"

bool
queue_is_opening(const struct request *request)
{
	return request->type == REQUEST_OPEN || request->created;
}

static bool
is_in_scope(const struct request *request, enum queue_scope scope)
{
	return scope == QUEUE_ALL || request->type == REQUEST_EXECUTE ||
	       (scope == QUEUE_JOBS && !queue_is_opening(request));
}

void
queue_reject(struct session *session, enum queue_scope scope, enum error_code verdict,
             const char *message)
{
	struct request *request;

	TAILQ_FOREACH (request, &session->queue, entry)
		if (is_in_scope(request, scope))
			request_reject(request, verdict, message);
}

static void
refuse(struct session *session, struct request *request)
{
	if (request->type != REQUEST_EXECUTE ||
	    (request->verdict == ERROR_NO_SESSION && !request->run)) {
		request_fail(request, request->verdict, "%s", request->pending_message);
		return;
	}
	struct run *run = runs_of(session, request);

	subscribers_add_sender(run, request);
	run_note_refusal(run, request->verdict, request->pending_message);
	run_end(run);
}

struct request *
queue_advance(struct session *session)
{
	struct request *request;

	while ((request = TAILQ_FIRST(&session->queue))) {
		if (!request->verdict && (!queue_is_opening(request) || !session->established))
			break;
		TAILQ_REMOVE(&session->queue, request, entry);
		if (request->verdict)
			refuse(session, request);
		else
			open_answer(session, request);
	}
	return request;
}
