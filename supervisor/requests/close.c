/* `close`: ends a session, and without `keep` deletes what the session has stored. */
#include "supervisor/base/helper_call.h"
#include "supervisor/local/closing.h"
#include "supervisor/local/session.h"
#include "supervisor/local/task.h"
#include "supervisor/remote/remote.h"
#include "supervisor/remote/shared_store.h"
#include "supervisor/remote/translation.h"
#include "supervisor/services/checkpoints.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/deletion.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"

static void
without_session(struct request *request)
{
	if (request_flag(request, "keep"))
		request_succeed(request);
	else
		deletion_answer(request);
}

static void
receive(struct local_session *session, struct request *request)
{
	if (!request_flag(request, "keep"))
		closing_discard(session, ERROR_ABORTED, request);
	else if (session->base.established)
		closing_keep(session, request);
	else
		closing_start(session, ERROR_ABORTED, request);
}

static struct task *
close_saved(struct local_session *session, struct request *request)
{
	closing_start(session, ERROR_ABORTED, request);
	return NULL;
}

static struct task *
save(struct local_session *session, struct request *request)
{
	return checkpoints_take(session, request, close_saved);
}

/* On a backend, a `close` waits neither for a helper nor for the first kernel. */
static bool
receive_remote(struct remote_session *remote, struct request *request)
{
	const struct session *session = &remote->base;
	bool is_abrupt = session->phase == SESSION_PREPARING ||
	                 (!session->established && !request_flag(request, "keep"));

	if (!remote->kind->leave || !is_abrupt)
		return true;
	remote_abandon(remote, ERROR_ABORTED, CLOSED_MESSAGE, request);
	return false;
}

static void
respond(struct remote_session *remote, struct request *request, const struct json *response)
{
	bool keeps = request_flag(request, "keep");

	if (!reply_code(response)) {
		remote_end(remote, ERROR_ABORTED, CLOSED_MESSAGE, request);
		return;
	}
	translation_respond(remote, request, response);
	if (!keeps) {
		remote_end(remote, ERROR_ABORTED, CLOSED_MESSAGE, NULL);
		return;
	}
	remote->base.phase = SESSION_OPEN;
	session_resume(&remote->base);
}

static void
note_stored(struct remote_session *remote, struct request *request, const struct json *response)
{
	if (request_flag(request, "keep"))
		shared_store_note_checkpoint(remote, request, response);
	else if (response && !reply_code(response))
		catalog_forget(remote->base.name);
	else if (!remote->base.is_named)
		deletion_start(remote->base.name, false, NULL, NULL);
}

static const struct local_handler local_handler = {.receive = receive, .task = save};

static const struct remote_handler remote_handler = {
    .receive = receive_remote, .respond = respond, .note_stored = note_stored};

REQUEST_TYPE(close, .roles = ROLE_CLIENT, .flags = REQUEST_CLOSES,
             .without_session = without_session, .local = &local_handler,
             .remote = &remote_handler);
