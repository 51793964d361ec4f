#include "supervisor/daemon/opening.h"

#include "common/alloc.h"
#include "supervisor/backend/backend.h"
#include "supervisor/local/session.h"
#include "supervisor/permissions/gate.h"
#include "supervisor/remote/durable.h"
#include "supervisor/remote/remote.h"
#include "supervisor/session/attachments.h"
#include "supervisor/session/interpreter_guard.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/routing.h"

/*
 * Holds the name while an `open` waits for permission. It is always in SESSION_PREPARING, so only a
 * `close` reaches it, and it ends when the real session is made.
 */
struct pending_session {
	struct session base;
	struct gate *gate;
};

void
opening_join(struct session *session, struct request *request)
{
	if (!attachments_is_stale(session, request)) {
		attachments_expect_open(session, request->connection);
		if (json_number(request_field(request, "idle_timeout"), -1) == 0)
			attachments_hold(session, request->connection);
	}
	session_submit(session, request);
}

static bool
wants_durable(const struct request *request)
{
	return request_flag(request, "durable") && !settings.is_durable;
}

/* Takes over what `options` holds. */
static void
place(struct request *request, const char *name, const struct session_options *options)
{
	struct connection *owner = request_string(request, "session") ? NULL : request->connection;
	struct session *session;

	if (backend_of(options->kernel))
		session = remote_session_open(&backend_kind, name, options, owner);
	else if (wants_durable(request))
		session = remote_session_open(&durable_kind, name, options, owner);
	else
		session = local_session_open(name, options, owner);
	request->created = true;
	opening_join(session, request);
}

static void
end_pending(struct session *session, enum error_code code, const char *message)
{
	struct pending_session *pending = CONTAINER_OF(session, struct pending_session, base);

	if (pending->gate)
		gate_cancel(pending->gate);
	session_end(session);
	session_answer_waiting(session, code, message);
	session_release(session);
}

static void
close_pending(struct session *session, struct request *request)
{
	/* The `close` then goes on by name, to delete what is stored. */
	TAILQ_INSERT_TAIL(&session->deferred, request, entry);
	end_pending(session, ERROR_ABORTED, CLOSED_MESSAGE);
}

static bool
is_never_busy(const struct session *session UNUSED)
{
	return false;
}

static const struct session_ops pending_ops = {
    .submit = close_pending, .end = end_pending, .is_busy = is_never_busy, .destroy = session_free};

static void
on_permitted(struct session *session, enum error_code code, const char *message)
{
	struct session_options options;

	CONTAINER_OF(session, struct pending_session, base)->gate = NULL;
	if (code) {
		end_pending(session, code, message);
		return;
	}
	session_end(session);
	session_options_copy(&options, &session->options);
	place(session_take_prepared(session), session->name, &options);
	session_resume(session);
	session_release(session);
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

void
opening_start(struct request *request)
{
	const char *name = request_string(request, "session");
	struct session_options options;
	struct buf why = {0};

	if (!registry_has_room(request, name, false))
		return;

	enum error_code code = session_options_read(request, &options, &why);

	if (code == ERROR_SANDBOX_FAILED && backend_of(options.kernel))
		code = ERROR_NONE;
	code = code ?: interpreter_guard_plan(&options, request->frame, &why);
	if (code || (wants_durable(request) && (code = check_durability(name, &why)))) {
		request_fail(request, code, "%s", buf_string(&why));
		session_options_free(&options);
	} else if (!gate_is_needed(&options)) {
		place(request, name, &options);
	} else {
		struct pending_session *pending = xcalloc(1, sizeof(*pending));

		session_init(&pending->base, &pending_ops, name, &options);
		session_register(&pending->base, name ? NULL : request->connection);
		session_prepare(&pending->base, request, true);
		pending->gate = gate_start(&pending->base, request, on_permitted);
	}
	buf_free(&why);
}
