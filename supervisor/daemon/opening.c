#include "supervisor/daemon/opening.h"

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "supervisor/backend/backend.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/local/session.h"
#include "supervisor/permissions/gate.h"
#include "supervisor/plan/network.h"
#include "supervisor/remote/durable.h"
#include "supervisor/remote/remote.h"
#include "supervisor/session/attachments.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/path_lookup.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"
#include "supervisor/session/sharing.h"

/*
 * Reserves the name while an `open` waits for its paths to be looked up, for permission, or for a
 * certificate authority. Later requests are deferred, except that a `close` ends the last two
 * waits. The pending session ends when the real session is made.
 */
struct pending_session {
	struct session base;
	struct gate *gate;
	struct helper_call *certifier; /* while the sandbox's authority is being made */
	struct session *sharer;        /* retained; the session that `share` names */
};

void
opening_join(struct session *session, struct request *request)
{
	if (!attachments_is_stale(session, request)) {
		attachments_expect_open(session, request->connection);
		if (json_number(request_field(request, "idle_timeout"), -1) == 0)
			attachments_keep_alive(session, request->connection);
	}
	session_submit(session, request);
}

static bool
wants_durable(const struct request *request)
{
	return request_flag(request, "durable") && !settings.is_durable;
}

/* Makes the real session, local or remote. Takes over the contents of `options`. */
static void
create_session(struct request *request, const char *name, const struct session_options *options,
               struct session *sharer)
{
	struct connection *owner = request_string(request, "session") ? NULL : request->connection;
	struct session *session;

	if (backend_of(options->kernel))
		session = remote_session_open(&backend_kind, name, options, owner);
	else if (sharer ? sharer->ops->is_remote : wants_durable(request))
		session = remote_session_open(&durable_kind, name, options, owner);
	else
		session = local_session_open(name, options, owner, local_session_of(sharer));
	if (sharer && sharer->ops->is_remote) {
		remote_session_place_beside(session, sharer);
		sharing_join(session, sharer);
	}
	bool has_lost_owner = owner && owner->gone;

	request->created = true;
	opening_join(session, request);
	if (has_lost_owner && session->phase != SESSION_ENDED)
		session_submit(session, request_internal("close", session->name, NULL, false));
}

static void
end_pending(struct session *session, enum error_code code, const char *message)
{
	struct pending_session *pending = CONTAINER_OF(session, struct pending_session, base);

	if (pending->gate)
		gate_cancel(pending->gate);
	if (pending->certifier)
		helper_call_cancel(pending->certifier);
	session_end(session);
	session_answer_waiting(session, code, message);
	session_release(session);
}

static void
close_pending(struct session *session, struct request *request)
{
	/* The `close` is then routed by name, to delete what is stored. */
	TAILQ_INSERT_TAIL(&session->deferred, request, entry);
	end_pending(session, ERROR_ABORTED, CLOSED_MESSAGE);
}

static bool
is_never_busy(const struct session *session UNUSED)
{
	return false;
}

static void
destroy_pending(struct session *session)
{
	struct pending_session *pending = CONTAINER_OF(session, struct pending_session, base);

	if (pending->sharer)
		session_release(pending->sharer);
	session_free(session);
}

static const struct session_ops pending_ops = {.submit = close_pending,
                                               .end = end_pending,
                                               .is_busy = is_never_busy,
                                               .destroy = destroy_pending};

static void
make_session(struct session *pending, struct request *request)
{
	struct session *sharer = CONTAINER_OF(pending, struct pending_session, base)->sharer;
	struct session_options options;

	if (sharer && sharer->phase == SESSION_ENDED) {
		request_fail(request, ERROR_NO_SESSION, "the session \"%s\" has ended",
		             sharer->name);
		end_pending(pending, ERROR_NO_SESSION, CLOSED_MESSAGE);
		return;
	}
	session_end(pending);
	session_options_copy(&options, &pending->options);
	create_session(request, pending->name, &options, sharer);
	session_resume(pending);
	session_release(pending);
}

static void
on_certified(void *context, const struct json *reply)
{
	struct pending_session *pending = context;
	struct session *session = &pending->base;
	struct session_options *options = &session->options;

	pending->certifier = NULL;
	options->network.certificate = xstrdup(json_string(json_get(reply, "certificate")));
	options->network.key = xstrdup(json_string(json_get(reply, "key")));
	options->launch.certificates = xstrdup(json_string(json_get(reply, "bundle")));
	if (session->phase != SESSION_ENDED && reply_code(reply))
		end_pending(session, reply_code(reply), reply_message(reply));
	else if (session->phase != SESSION_ENDED)
		make_session(session, session_take_prepared(session));
	session_release(session);
}

/* With secrets, a new sandbox that is to be built here first needs a certificate authority. */
static void
certify(struct session *session, struct request *request)
{
	struct pending_session *pending = CONTAINER_OF(session, struct pending_session, base);
	const struct session_options *options = &session->options;
	struct buf call = {0};

	if (pending->sharer || wants_durable(request) ||
	    !network_needs_authority(&options->network)) {
		make_session(session, request);
		return;
	}
	json_open(&call, NULL, '{');
	json_put_string(&call, "op", "make");
	network_put_secret_hosts(&call, &options->network);
	network_put_user_variables(&call, &options->access);
	json_close(&call, '}');
	session_prepare(session, request, true);
	session_retain(session);
	pending->certifier =
	    helper_call_start(&(struct helper_call_plan){"proxy", "authority", ERROR_SANDBOX_FAILED,
	                                                 on_certified, .context = pending},
	                      &call);
	buf_free(&call);
}

static void
on_permitted(struct session *session, enum error_code code, const char *message)
{
	CONTAINER_OF(session, struct pending_session, base)->gate = NULL;
	if (code)
		end_pending(session, code, message);
	else
		certify(session, session_take_prepared(session));
}

static enum error_code
check_durability(const char *name, struct buf *why)
{
	if (!name) {
		buf_add_string(why, "a durable session needs a name, to be found by again");
		return ERROR_BAD_REQUEST;
	}
	if (!durable_is_possible()) {
		buf_add_string(why,
		               "a durable session needs a supervisor with a home: give it --home");
		return ERROR_UNSUPPORTED;
	}
	return ERROR_NONE;
}

static enum error_code
plan_shared(struct session *session, const struct request *request,
            const struct path_lookup *lookup, struct buf *why)
{
	const char *name = request_string(request, "share");
	struct session *other = registry_find(name);
	const struct local_session *local = local_session_of(other);

	if (!other || other->ops == &pending_ops) {
		fail(why, "there is no live session \"%s\" to share a sandbox with", name);
		return ERROR_NO_SESSION;
	}
	if (local && local->workspace && local->workspace->parent) {
		fail(why, "a fork with its own files cannot share its sandbox");
		return ERROR_UNSUPPORTED;
	}
	if (!other->options.launch.workspace && catalog_find(session->name)) {
		fail(why,
		     "the session \"%s\" is stored, and its files would replace those of \"%s\"; "
		     "close it first",
		     session->name, name);
		return ERROR_EXISTS;
	}
	session_retain(CONTAINER_OF(session, struct pending_session, base)->sharer = other);
	return sharing_plan(&session->options, request->frame, lookup, other, why);
}

static enum error_code
plan(struct session *session, const struct request *request, const struct path_lookup *lookup,
     struct buf *why)
{
	if (request_string(request, "share"))
		return plan_shared(session, request, lookup, why);

	enum error_code code = session_options_plan(&session->options, request->frame, lookup, why);

	/* A session on a backend needs no sandbox here. */
	if (code == ERROR_SANDBOX_FAILED && backend_of(session->options.kernel)) {
		code = ERROR_NONE;
		buf_clear(why);
	}
	if (!code && wants_durable(request))
		code = check_durability(request_string(request, "session"), why);
	return code;
}

/* `code` and `why` are the lookup's. */
static void
proceed(struct session *session, struct request *request, const struct path_lookup *lookup,
        enum error_code code, struct buf *why)
{
	struct pending_session *pending = CONTAINER_OF(session, struct pending_session, base);

	if ((code = code ?: plan(session, request, lookup, why))) {
		request_fail(request, code, "%s", buf_string(why));
		end_pending(session, code, buf_string(why));
	} else if ((pending->gate = gate_start(session, request, lookup, on_permitted))) {
		session_prepare(session, request, true);
	} else {
		certify(session, request);
	}
}

/* Always returns false: the request is for the real session, and never for the pending session. */
static bool
on_looked_up(struct session *session, struct request *request, struct forked_job_result *result)
{
	struct path_lookup lookup;
	struct buf why = {0};

	proceed(session, request, &lookup, path_lookup_read(result, &lookup, &why), &why);
	path_lookup_free(&lookup);
	buf_free(&why);
	return false;
}

static void
look_up(const struct session *session, const struct request *request,
        struct forked_job_result *result)
{
	path_lookup_run(&session->options, request->frame, result);
}

void
opening_start(struct request *request)
{
	static const struct slow_check check = {look_up, on_looked_up, .is_in_order = true};
	const char *name = request_string(request, "session");
	struct session_options options;
	struct buf why = {0};

	if (!registry_has_room(request, name, false))
		return;

	enum error_code code = session_options_read(request, &options, &why);

	if (code) {
		request_fail(request, code, "%s", buf_string(&why));
		session_options_free(&options);
		buf_free(&why);
		return;
	}

	struct pending_session *pending = xcalloc(1, sizeof(*pending));

	session_init(&pending->base, &pending_ops, name, &options);
	session_register(&pending->base, name ? NULL : request->connection);

	struct path_lookup lookup = {0};

	/* The `open` of a session that is to be shared may still be in its own lookup. */
	if (request_string(request, "share") || !path_lookup_try(&options, request->frame, &lookup))
		session_check_in_job(&pending->base, request, &check);
	else
		proceed(&pending->base, request, &lookup, ERROR_NONE, &why);
	path_lookup_free(&lookup);
	buf_free(&why);
}
