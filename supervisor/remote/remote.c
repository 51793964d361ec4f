#include "supervisor/remote/remote.h"

#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/local/closing.h"
#include "supervisor/local/queue.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/remote/expiry.h"
#include "supervisor/remote/forward.h"
#include "supervisor/remote/outcome.h"
#include "supervisor/remote/shared_store.h"
#include "supervisor/session/open.h"

/* As a local session would refuse it, so that a cell's response has all its fields. */
static void
refuse(struct session *session, struct request *request, enum error_code code, const char *message)
{
	request_reject(request, code, message);
	TAILQ_INSERT_TAIL(&session->queue, request, entry);
	queue_advance(session);
}

void
relay_end(struct session *session, enum error_code verdict, const char *message,
          struct request *closer)
{
	struct relay *relay = session->relay;
	struct forward *forward;

	session_unregister(session);
	watch_cancel(&session->owner_gone);
	deadline_stop(&session->expiry);
	deadlines_stop(relay);
	while ((forward = TAILQ_FIRST(&relay->forwards))) {
		struct request *request = forward_withdraw(forward);

		/* To close what has gone is no error. */
		if (request->type == REQUEST_CLOSE && verdict == ERROR_NO_SESSION &&
		    !relay->is_held)
			TAILQ_INSERT_HEAD(&session->latecomers, request, entry);
		else
			refuse(session, request, verdict, message);
	}
	if (relay->is_held) {
		struct request *held = TAILQ_FIRST(&session->latecomers);

		TAILQ_REMOVE(&session->latecomers, held, entry);
		refuse(session, held, verdict, message);
	}
	upstream_leave(&relay->user);
	if (verdict != ERROR_SHUTTING_DOWN)
		shared_store_note_end(relay);
	if (relay->kind->leave)
		relay->kind->leave(relay, closer);
	else if (closer)
		request_succeed(closer);
	closing_release_latecomers(session);
	buf_free(&relay->reopening);
	free(relay->loss);
	free(relay->place);
	free(relay->remote_name);
	free(relay);
	session_free(session);
}

/* Once for each upstream, before any of its requests is told. */
static void
note_loss(struct relay *relay)
{
	struct session *session = relay->session;
	struct buf why = {0};

	if (relay->loss)
		return;
	buf_printf(&why, "%s was lost: %s", relay->kind->remote,
	           upstream_cause(relay->user.upstream));
	relay->may_reconnect = relay->kind->handle_loss(relay, &why) && session->established;
	relay->loss = buf_take(&why);
	relay->generation_base = session->generation++;
	relay->epoch_base = session->epoch - 1;
	log_warning("session %s: %s", session->name, relay->loss);
}

static void
on_lost(struct upstream_user *user)
{
	struct relay *relay = CONTAINER_OF(user, struct relay, user);

	note_loss(relay);
	if (!relay->may_reconnect) {
		relay_end(relay->session, relay->kind->loss, relay->loss, NULL);
		return;
	}
	upstream_leave(user);
	replace_string(&relay->loss, NULL);
}

static void
on_owner_gone(struct watch *watch)
{
	struct session *session = CONTAINER_OF(watch, struct session, owner_gone);

	relay_forward(session, request_internal(REQUEST_CLOSE, session->name, NULL, false));
}

void
relay_begin(struct session *session, const struct relay_kind *kind, const char *place,
            struct connection *owner)
{
	struct relay *relay = session->relay = xcalloc(1, sizeof(*relay));

	*relay = (struct relay){kind, session, xstrdup(place), xstrdup(session->name),
	                        .user.lost = on_lost};
	TAILQ_INIT(&relay->forwards);
	expiry_init(relay);
	if (owner)
		connection_watch(owner, CONNECTION_GONE, &session->owner_gone, on_owner_gone);
}

void
relay_adopt(struct session *session, const struct relay_kind *kind, const char *place)
{
	relay_begin(session, kind, place, NULL);
	session->established = true;
	/* This takes its turn, so the session counts as busy until any cell of its has ended. */
	relay_forward(session, request_internal(REQUEST_OPEN, session->name, "create", false));
}

static void
on_answered(struct relay *relay, struct request *request, const struct json *response)
{
	struct session *session = relay->session;

	expiry_touch(relay);
	/* To our client that code would say that we are stopping. */
	if (response && reply_code(response) == ERROR_SHUTTING_DOWN) {
		upstream_cut(relay->user.upstream, "it was told to stop");
		response = NULL;
	}
	if (!request->verdict)
		shared_store_note_answer(relay, request, response);
	if (!response) {
		note_loss(relay);
		if (request->type == REQUEST_CLOSE && !relay->kind->shares_our_store)
			relay_end(session, relay->kind->loss, relay->loss, request);
		else
			refuse(session, request, relay->kind->loss, relay->loss);
	} else if (request->verdict) {
		refuse(session, request, request->verdict, request->pending_message);
	} else {
		outcome_apply(relay, request, response);
	}
}

static void
refuse_in_turn(struct relay *relay, struct request *request, enum error_code code,
               const char *message)
{
	request_reject(request, code, message);
	if (relay->ordered > 0 && request_is_ordered(request->type))
		forward_start(relay, request, on_answered);
	else
		refuse(relay->session, request, code, message);
}

static void
on_reopened(struct relay *relay, struct request *request, const struct json *response)
{
	expiry_touch(relay);
	if (response && reply_code(response))
		upstream_cut(relay->user.upstream, reply_message(response));
	request_succeed(request);
}

static void
connect_upstream(struct relay *relay, const struct request *request)
{
	upstream_join(relay->kind->connect(relay), &relay->user);
	if (relay->reopening.len == 0) {
		json_open(&relay->reopening, NULL, '{');
		JSON_FOREACH (member, request->frame)
			if (strcmp(json_key(member), "takeover") != 0 &&
			    strcmp(json_key(member), "create") != 0)
				json_put_member(&relay->reopening, member);
		json_close(&relay->reopening, '}');
		return;
	}
	struct request *reopening =
	    request_internal(REQUEST_OPEN, relay->session->name, NULL, false);

	json_free(reopening->frame);
	reopening->frame = json_try(relay->reopening.data, relay->reopening.len);
	forward_start(relay, reopening, on_reopened);
}

/* Returns whether the request is to be passed on now. */
static bool
admit(struct relay *relay, struct request *request)
{
	struct session *session = relay->session;
	struct buf why = {0};
	enum admission admission = relay->kind->admit && !request->was_admitted
	                               ? relay->kind->admit(relay, request, &why)
	                               : ADMIT_NOW;

	request->was_admitted = true;
	if (admission == ADMIT_LATER) {
		relay->is_held = true;
		TAILQ_INSERT_TAIL(&session->latecomers, request, entry);
	} else if (admission == ADMIT_NEVER) {
		refuse_in_turn(relay, request, ERROR_UNSUPPORTED, buf_string(&why));
		if (!relay->state)
			relay_end(session, ERROR_NO_SESSION, "the session could not be opened",
			          NULL);
	}
	buf_free(&why);
	return admission == ADMIT_NOW;
}

void
relay_resume(struct relay *relay, enum error_code code, const char *message)
{
	struct session *session = relay->session;
	struct request *held = TAILQ_FIRST(&session->latecomers);

	if (code && !session->established && !relay->user.upstream) {
		relay_end(session, code, message, NULL);
		return;
	}
	relay->is_held = false;
	if (code) {
		TAILQ_REMOVE(&session->latecomers, held, entry);
		refuse_in_turn(relay, held, code, message);
	} else if (held->type == REQUEST_OPEN) {
		/* It may have no name to find its session by again. */
		TAILQ_REMOVE(&session->latecomers, held, entry);
		relay_forward(session, held);
	}
	closing_release_latecomers(session);
}

static bool
has_room_for_fork(struct relay *relay, struct request *request)
{
	struct buf why = {0};
	enum error_code code = open_check_room(request_string(request, "name"), true, &why);

	if (code)
		refuse_in_turn(relay, request, code, buf_string(&why));
	buf_free(&why);
	return !code;
}

static bool
waits_to_be_kept(const struct session *session)
{
	const struct request *request;

	TAILQ_FOREACH (request, &session->latecomers, entry)
		if (request->type == REQUEST_CLOSE && request_flag(request, "keep"))
			return true;
	return false;
}

/* On a backend, a `close` waits neither for a new upstream nor for a helper. */
static bool
closes_at_once(const struct relay *relay, const struct request *request)
{
	const struct session *session = relay->session;
	bool has_upstream = relay->user.upstream;

	if (!relay->kind->leave)
		return false;
	if (request_flag(request, "keep"))
		return !has_upstream && (request->was_admitted || !session->established);
	/* Its owner need not stay for the answer to `keep`. */
	if (request_is_internal(request) && waits_to_be_kept(session))
		return false;
	return !has_upstream || relay->is_held || !session->established;
}

static void
close_at_once(struct relay *relay, struct request *request)
{
	/* Its forks may keep the upstream, so the remote supervisor is told. No exchange has this
	 * id. */
	if (relay->user.upstream) {
		struct buf *out = upstream_begin(relay->user.upstream, "close", NULL);

		json_put_integer(out, "id", 0);
		json_put_string(out, "session", relay->remote_name);
		upstream_send(relay->user.upstream);
	}
	relay_end(relay->session, ERROR_ABORTED, CLOSED_MESSAGE, request);
}

static bool
must_wait(const struct relay *relay, const struct request *request)
{
	/* What is held is not what is running. */
	bool may_pass = request->type == REQUEST_INTERRUPT && relay->ordered > 0;

	return relay->is_closing || (relay->is_held && !may_pass);
}

void
relay_forward(struct session *session, struct request *request)
{
	struct relay *relay = session->relay;

	if (request->type == REQUEST_CLOSE && closes_at_once(relay, request)) {
		close_at_once(relay, request);
		return;
	}
	if (must_wait(relay, request)) {
		TAILQ_INSERT_TAIL(&session->latecomers, request, entry);
		return;
	}
	if ((request->type == REQUEST_FORK && !has_room_for_fork(relay, request)) ||
	    !admit(relay, request))
		return;
	if (!relay->user.upstream)
		connect_upstream(relay, request);
	relay->is_closing = request->type == REQUEST_CLOSE;
	forward_start(relay, request, on_answered);
	expiry_touch(relay);
}
