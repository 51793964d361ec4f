#include "supervisor/remote/remote.h"

#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "protocol/json_write.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/permissions/connection_log.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/remote/decisions.h"
#include "supervisor/remote/forward.h"
#include "supervisor/remote/shared_store.h"
#include "supervisor/remote/translation.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"

static struct remote_session *
remote_of(struct session *session)
{
	return CONTAINER_OF(session, struct remote_session, base);
}

const struct remote_handler *
remote_handler_of(const struct request *request)
{
	static const struct remote_handler only_forward;

	return request->type->remote ?: &only_forward;
}

/* Restarts the expiry, when a request has come or been answered. */
static void
touch(struct remote_session *remote)
{
	remote->is_confirming_idle = false;
	session_set_idle(&remote->base, remote->ordered == 0);
}

void
remote_end(struct remote_session *remote, enum error_code code, const char *message,
           struct request *closer)
{
	struct session *session = &remote->base;
	struct forward *forward;

	session_end(session);
	deadlines_stop(remote);
	watch_cancel(&remote->listener_left);
	while ((forward = TAILQ_FIRST(&remote->forwards))) {
		struct request *request = forward_withdraw(forward);

		/* Closing a missing session is no error, so such a `close` is routed again. */
		if (request_is(request, REQUEST_CLOSES) && code == ERROR_NO_SESSION)
			TAILQ_INSERT_HEAD(&session->deferred, request, entry);
		else
			session_refuse(session, request, code, message);
	}
	decisions_stop(remote);
	connection_log_flush(remote->base.name);
	upstream_leave(&remote->user);
	if (code != ERROR_SHUTTING_DOWN)
		shared_store_note_end(remote);
	if (session->prepared)
		session_refuse(session, session_take_prepared(session), code, message);
	if (remote->kind->leave)
		remote->kind->leave(remote, closer);
	else if (closer)
		request_succeed(closer);
	session_resume(session);
	session_release(session);
}

void
remote_abandon(struct remote_session *remote, enum error_code code, const char *message,
               struct request *closer)
{
	/* Leaving the upstream is not enough: a fork may share it, and named sessions persist. */
	if (remote->user.upstream) {
		struct buf *out = upstream_begin_unanswered(remote->user.upstream, "close");

		json_put_string(out, "session", remote->remote_name);
		if (remote->kind->shares_our_store)
			json_put_bool(out, "keep", true);
		upstream_send(remote->user.upstream);
	}
	remote_end(remote, code, message, closer);
}

/* Acts once for each lost upstream, before any of its requests is answered. */
static void
note_loss(struct remote_session *remote)
{
	struct session *session = &remote->base;
	struct buf why = {0};

	if (remote->loss)
		return;
	buf_printf(&why, "%s was lost: %s", remote->kind->title,
	           upstream_cause(remote->user.upstream));
	remote->may_reconnect = remote->kind->handle_loss(remote, &why) && session->established;
	remote->loss = buf_take(&why);
	remote->generation_base = session->generation++;
	remote->epoch_base = session->epoch - 1;
	log_warning("session %s: %s", session->name, remote->loss);
}

static void
on_lost(struct upstream_user *user)
{
	struct remote_session *remote = CONTAINER_OF(user, struct remote_session, user);

	note_loss(remote);
	if (!remote->may_reconnect) {
		remote_end(remote, remote->kind->loss, remote->loss, NULL);
		return;
	}
	upstream_leave(user);
	replace_string(&remote->loss, NULL);
}

/* A trusted supervisor that is stopped or stuck still has the session, and may go on later. */
static void
answer_timeout(struct remote_session *remote, struct request *request)
{
	struct session *session = &remote->base;
	bool was_closing = request_is(request, REQUEST_CLOSES);
	struct buf why = {0};

	buf_printf(&why,
	           "%s has not answered for %g s, and may be stopped; if it goes on, it may still "
	           "carry this request out",
	           remote->kind->title, remote->kind->silence_seconds);
	remote->kind->handle_loss(remote, &why);
	log_warning("session %s: %s", session->name, buf_string(&why));
	session_refuse(session, request, ERROR_TIMEOUT, buf_string(&why));
	if (!session->established) {
		remote_abandon(remote, ERROR_NO_SESSION, buf_string(&why), NULL);
	} else if (was_closing) {
		session->phase = SESSION_OPEN;
		session_resume(session);
	}
	buf_free(&why);
}

static void
answer_loss(struct remote_session *remote, struct request *request)
{
	struct upstream *upstream = remote->user.upstream;

	if (!upstream_cause(upstream) && !remote->kind->is_distrusted) {
		answer_timeout(remote, request);
		return;
	}
	upstream_cut(upstream, "the remote supervisor has stopped answering");
	note_loss(remote);
	if (request_is(request, REQUEST_CLOSES) && !remote->kind->shares_our_store)
		remote_end(remote, remote->kind->loss, remote->loss, request);
	else
		session_refuse(&remote->base, request, remote->kind->loss, remote->loss);
}

static void
apply_response(struct remote_session *remote, struct request *request, const struct json *response)
{
	const struct remote_handler *handler = remote_handler_of(request);
	struct session *session = &remote->base;

	if (!handler->has_other_generation)
		session->generation = translation_of_count(
		    json_get(response, "generation"), remote->generation_base, session->generation);
	remote->rss_kb =
	    json_integer(json_get(json_get(response, "usage"), "peak_rss_kb"), remote->rss_kb);
	(handler->respond ?: translation_respond)(remote, request, response);
	/* The session has gone, as after a `close` that timed out but was carried out later. */
	if (reply_code(response) == ERROR_NO_SESSION && session->phase != SESSION_ENDED &&
	    !remote->kind->is_distrusted)
		remote_end(remote, ERROR_NO_SESSION, reply_message(response), NULL);
}

static void
on_answered(struct remote_session *remote, struct request *request, const struct json *response)
{
	touch(remote);
	/* Our client would take `shutting_down` to mean that this supervisor is stopping. */
	if (response && reply_code(response) == ERROR_SHUTTING_DOWN) {
		upstream_cut(remote->user.upstream, "it was told to stop");
		response = NULL;
	}
	if (!request->pending_error)
		shared_store_note_answer(remote, request, response);
	if (!response)
		answer_loss(remote, request);
	else if (request->pending_error)
		session_refuse(&remote->base, request, request->pending_error,
		               request->pending_message);
	else
		apply_response(remote, request, response);
}

void
remote_refuse(struct remote_session *remote, struct request *request, enum error_code code,
              const char *message)
{
	request_reject(request, code, message);
	if (remote->ordered > 0 && request_is_ordered(request))
		forward_start(remote, request, on_answered);
	else
		session_refuse(&remote->base, request, code, message);
}

static void
on_reopened(struct remote_session *remote, struct request *request, const struct json *response)
{
	touch(remote);
	if (response && reply_code(response))
		upstream_cut(remote->user.upstream, reply_message(response));
	request_succeed(request);
}

/* The first request on the first upstream is the `open`, which later upstreams repeat. */
static void
connect_upstream(struct remote_session *remote, const struct request *request)
{
	upstream_join(remote->kind->connect(remote), &remote->user);
	if (remote->reopening.len == 0) {
		json_open(&remote->reopening, NULL, '{');
		JSON_FOREACH (member, request->frame)
			if (strcmp(json_key(member), "takeover") != 0 &&
			    strcmp(json_key(member), "create") != 0)
				json_put_member(&remote->reopening, member);
		json_close(&remote->reopening, '}');
		return;
	}

	struct request *reopening = request_internal("open", remote->base.name, NULL, false);

	json_free(reopening->frame);
	reopening->frame = json_try(remote->reopening.data, remote->reopening.len);
	forward_start(remote, reopening, on_reopened);
}

static void
pass_on(struct remote_session *remote, struct request *request)
{
	bool closes = request_is(request, REQUEST_CLOSES);

	/* No need to reconnect to a sandbox that is about to be destroyed. */
	if (closes && !remote->user.upstream && remote->kind->leave) {
		remote_end(remote, ERROR_ABORTED, CLOSED_MESSAGE, request);
		return;
	}
	if (!remote->user.upstream)
		connect_upstream(remote, request);
	if (closes)
		remote->base.phase = SESSION_CLOSING;
	forward_start(remote, request, on_answered);
	decisions_start(remote);
	touch(remote);
}

void
remote_prepared(struct remote_session *remote, enum error_code code, const char *message)
{
	struct session *session = &remote->base;

	if (session->phase == SESSION_ENDED)
		return;
	if (code && !session->established && !remote->user.upstream) {
		remote_end(remote, code, message, NULL);
		return;
	}
	if (code)
		remote_refuse(remote, session_take_prepared(session), code, message);
	else
		pass_on(remote, session_take_prepared(session));
	session_resume(session);
}

static void
submit(struct session *session, struct request *request)
{
	const struct remote_handler *handler = remote_handler_of(request);
	struct remote_session *remote = remote_of(session);
	struct buf why = {0};

	if (handler->receive && !handler->receive(remote, request))
		return;
	switch (remote->kind->admit(remote, request, &why)) {
	case ADMIT_NOW:
		pass_on(remote, request);
		break;
	case ADMIT_LATER:
		session_prepare(session, request, remote->kind->leave != NULL);
		break;
	case ADMIT_NEVER:
		remote_refuse(remote, request, ERROR_UNSUPPORTED, buf_string(&why));
		if (!remote->state)
			remote_end(remote, ERROR_NO_SESSION, "the session could not be opened",
			           NULL);
		break;
	}
	buf_free(&why);
}

static void
end(struct session *session, enum error_code code, const char *message)
{
	remote_end(remote_of(session), code, message, NULL);
}

static bool
is_busy(const struct session *session)
{
	return ((const struct remote_session *)session)->ordered > 0;
}

static void
on_runs_known(struct remote_session *remote, struct request *request, const struct json *response)
{
	bool stays = !response || !remote->is_confirming_idle || session_is_in_use(&remote->base);
	const struct forward *forward;

	TAILQ_FOREACH (forward, &remote->forwards, entry)
		stays |= request_is_immediate(forward->request);
	JSON_FOREACH (run, json_get(response, "runs"))
		stays |= json_equals(json_get(run, "state"), "running");
	remote->is_confirming_idle = false;
	request_succeed(request);
	if (!stays)
		session_expire(&remote->base);
}

/* Only the remote supervisor knows of the background runs. */
static void
confirm_idle(struct session *session)
{
	struct remote_session *remote = remote_of(session);

	if (!remote->user.upstream) {
		session_expire(session);
	} else if (!remote->is_confirming_idle) {
		remote->is_confirming_idle = true;
		forward_start(remote, request_internal("runs", session->name, NULL, false),
		              on_runs_known);
	}
}

static void
get_status(const struct session *session, struct session_status *status)
{
	const struct remote_session *remote = (const struct remote_session *)session;
	const struct forward *forward;

	status->state = is_busy(session) ? "busy" : "idle";
	status->rss_kb = remote->rss_kb;
	TAILQ_FOREACH (forward, &remote->forwards, entry) {
		if (request_is(forward->request, REQUEST_RESTARTS))
			status->state = "starting";
		status->is_closed |= request_is(forward->request, REQUEST_CLOSES) &&
		                     !request_flag(forward->request, "keep");
	}
}

static void
destroy(struct session *session)
{
	struct remote_session *remote = remote_of(session);

	buf_free(&remote->reopening);
	free(remote->loss);
	free(remote->place);
	free(remote->remote_name);
	free(remote->parent_name);
	session_free(session);
}

static void
reconsider(struct session *session)
{
	decisions_renew(remote_of(session));
}

static const struct session_ops remote_ops = {.submit = submit,
                                              .reconsider = reconsider,
                                              .end = end,
                                              .is_busy = is_busy,
                                              .confirm_idle = confirm_idle,
                                              .get_status = get_status,
                                              .destroy = destroy,
                                              .is_remote = true};

static struct remote_session *
allocate(const struct remote_kind *kind, const char *place, const char *remote_name)
{
	struct remote_session *remote = xcalloc(1, sizeof(*remote));

	remote->base.has_remote_guard = !kind->is_distrusted;
	remote->kind = kind;
	remote->place = xstrdup(place);
	remote->remote_name = xstrdup(remote_name);
	remote->user.lost = on_lost;
	TAILQ_INIT(&remote->forwards);
	return remote;
}

struct session *
remote_session_open(const struct remote_kind *kind, const char *name,
                    const struct session_options *options, struct connection *owner)
{
	struct remote_session *remote = allocate(kind, NULL, NULL);

	session_init(&remote->base, &remote_ops, name, options);
	session_register(&remote->base, owner);
	remote->remote_name = xstrdup(remote->base.name);
	return &remote->base;
}

void
remote_session_place_beside(struct session *session, const struct session *other)
{
	remote_of(session)->place = xstrdup(((const struct remote_session *)other)->place);
}

struct session *
remote_session_adopt(const struct remote_kind *kind, const char *place, const struct json *row)
{
	const char *name = json_string(json_get(row, "session"));
	const struct json *fields = json_get(row, "options");
	struct session_options options;

	if (!name || !fields || registry_find(name))
		return NULL;
	session_options_read_plain(fields, &options);

	struct session *session = remote_session_open(kind, name, &options, NULL);

	remote_of(session)->place = xstrdup(place);
	session->epoch = json_integer(json_get(row, "epoch"), 1);
	session->generation = json_integer(json_get(row, "generation"), 1);
	session->established = true;
	/* The `open` is ordered, so the session counts as busy until any remote cell has ended. */
	session_submit(session, request_internal("open", name, "create", false));
	return session;
}

struct remote_session *
remote_session_fork(struct remote_session *parent, const struct request *request,
                    const char *remote_name)
{
	const struct remote_kind *kind = parent->kind;
	struct remote_session *child = allocate(kind, parent->place, remote_name);

	/* A durable supervisor stores the fork under `remote_name`, so use that name here too. */
	session_init_fork(&child->base, &parent->base, request,
	                  kind->shares_our_store ? remote_name : NULL);
	child->base.established = true;
	child->parent_name = xstrdup(parent->base.name);
	if (kind->inherit)
		kind->inherit(child, parent);

	struct upstream *own =
	    child->base.is_named && kind->connect_fork ? kind->connect_fork(parent) : NULL;

	upstream_join(own ?: parent->user.upstream, &child->user);
	decisions_start(child);
	touch(child);
	return child;
}
