#include "supervisor/session/open.h"

#include <inttypes.h>
#include <string.h>

#include "common/alloc.h"
#include "supervisor/backend/backend.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/permissions/gate.h"
#include "supervisor/remote/durable.h"
#include "supervisor/remote/forward.h"
#include "supervisor/services/checkpoints.h"
#include "supervisor/session/attachments.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/interpreter_guard.h"
#include "supervisor/session/options.h"

enum error_code
open_check_room(const char *name, bool must_be_empty, struct buf *why)
{
	size_t count = sessions_count() + forward_count_forks();

	if (name && (session_find(name) || (must_be_empty && catalog_find(name)))) {
		buf_printf(why, "there is a session \"%s\" already", name);
		return ERROR_EXISTS;
	}
	if (name && forward_is_forking(name)) {
		buf_printf(why, "a fork is being made with the name \"%s\"", name);
		return ERROR_EXISTS;
	}
	if (count < (size_t)settings.max_sessions)
		return ERROR_NONE;
	buf_printf(why, "there are %zu sessions, and max_sessions is %" PRId64 "%s", count,
	           settings.max_sessions, SEE_RUNBOOK("too-many-sessions"));
	return ERROR_LIMIT;
}

bool
open_has_room(struct request *request, const char *name, bool must_be_empty)
{
	struct buf why = {0};
	enum error_code code = open_check_room(name, must_be_empty, &why);

	if (code)
		request_fail(request, code, "%s", buf_string(&why));
	buf_free(&why);
	return !code;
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

static bool
is_to_be_held(const struct request *request)
{
	return request_flag(request, "durable") && !settings.is_durable;
}

static void
join(struct session *session, struct request *request)
{
	attachments_expect_open(session, request->connection);
	if (json_number(request_field(request, "idle_timeout"), -1) == 0)
		attachments_hold(session, request->connection);
	if (session->gate || session->is_being_kept)
		TAILQ_INSERT_TAIL(&session->latecomers, request, entry);
	else if (session->relay)
		relay_forward(session, request);
	else
		lifecycle_enqueue(session, request);
}

static void
admit(struct session *session, struct request *request)
{
	struct connection *owner = session->is_named ? NULL : request->connection;

	if (backend_of(session->options.kernel)) {
		relay_begin(session, &backend_kind, NULL, owner);
	} else if (is_to_be_held(request)) {
		relay_begin(session, &durable_kind, NULL, owner);
	} else {
		request->created = true;
		session->must_resume = session->is_named && checkpoints_may_exist(session->name);
		lifecycle_begin(session, owner, NULL);
	}
	join(session, request);
}

static void
create(struct request *request)
{
	const char *name = request_string(request, "session");
	struct session_options options;
	struct buf why = {0};

	if (!open_has_room(request, name, false))
		return;
	enum error_code code = opening_read(request, &options, &why);
	if (code == ERROR_SANDBOX_FAILED && backend_of(options.kernel))
		code = ERROR_NONE;
	code = code ?: interpreter_guard_plan(&options, request->frame, &why);
	if (code || (is_to_be_held(request) && (code = check_durability(name, &why)))) {
		request_fail(request, code, "%s", buf_string(&why));
		session_options_free(&options);
		buf_free(&why);
		return;
	}
	struct session *session = session_create(name, &options);

	buf_free(&why);
	if (gate_is_needed(session))
		gate_begin(session, request, admit);
	else
		admit(session, request);
}

struct session *
open_adopt(const struct json *row)
{
	const char *name = json_string(json_get(row, "session"));
	struct session_options options;
	struct buf why = {0};

	if (!name || !json_get(row, "options") || session_find(name))
		return NULL;
	opening_read_plain(json_get(row, "options"), &options);
	/* Its sandbox stands already, whatever would now be said of a new one. */
	(void)interpreter_guard_plan(&options, json_get(row, "options"), &why);
	buf_free(&why);

	struct session *session = session_create(name, &options);
	session->epoch = json_integer(json_get(row, "epoch"), 1);
	session->generation = json_integer(json_get(row, "generation"), 1);
	return session;
}

void
open_handle(struct request *request)
{
	const char *name = request_string(request, "session");
	const char *stored = name ? catalog_find(name) : NULL;
	struct session *session = name ? session_find(name) : NULL;
	struct buf why = {0};

	if (session && attachments_is_stale(session, request)) {
		request_fail(request, ERROR_STALE_EPOCH, STALE_MESSAGE);
	} else if (session && !interpreter_guard_check_join(session, request->frame, &why)) {
		request_fail(request, ERROR_EXISTS, "%s", buf_string(&why));
		buf_free(&why);
	} else if (session) {
		join(session, request);
	} else if (!stored && !json_bool(request_field(request, "create"), true)) {
		request_fail(request, ERROR_NO_SESSION, "there is no session \"%s\"", name ?: "");
	} else {
		if (stored)
			opening_fill_in(request, stored);
		create(request);
	}
}

static const char *
network_name(const struct session *session)
{
	return session->options.launch.network ? "host" : "none";
}

static bool
agrees(const char *key, const char *wanted, const char *actual, struct buf *why)
{
	return !wanted || (actual && strcmp(wanted, actual) == 0) ||
	       fail(why, "its %s is %s, not %s", key, actual ?: "a managed one", wanted);
}

static bool
undo_steps_agree(const struct session_options *options, const struct request *request,
                 struct buf *why)
{
	int64_t wanted = json_integer(request_field(request, "undo_steps"), -1);

	if (wanted < 0)
		return true;
	if (!options->protect && json_bool(request_field(request, "protect"), true))
		return fail(why, "does not protect its cells; give undo_steps to a new session, or "
		                 "protect single cells (--protect)");
	return wanted == options->undo_steps ||
	       fail(why, "its undo_steps is %u, not %" PRId64, options->undo_steps, wanted);
}

static bool
check_agreement(const struct session *session, const struct request *request, struct buf *why)
{
	const struct session_options *options = &session->options;
	const char *workspace = request_string(request, "workspace");
	char *real = workspace && workspace[0] == '/' ? realpath(workspace, NULL) : NULL;
	bool ok =
	    agrees("kernel", request_string(request, "kernel"), options->kernel, why) &&
	    agrees("workspace", real ?: workspace, options->launch.workspace, why) &&
	    agrees("network", request_string(request, "network"), network_name(session), why) &&
	    documents_agree(request_field(request, "documents"), &options->documents,
	                    &options->launch, why) &&
	    agrees("interpreter", request_string(request, "interpreter"),
	           options->template_key.interpreter, why) &&
	    undo_steps_agree(options, request, why);

	free(real);
	return ok;
}

void
open_put_session(struct buf *out, const struct session *session, const char *origin)
{
	const struct session_options *options = &session->options;
	char *workspace = launch_path(&options->launch, FOLDER_WORKSPACE);

	json_put_string(out, "session", session->name);
	json_put_string(out, "origin", origin);
	json_put_integer(out, "generation", session->generation);
	json_put_string(out, "isolation", isolation_name(options->launch.isolation));
	json_put_string(out, "workspace", workspace);
	json_put_integer(out, "epoch", session->epoch);
	json_put_string(out, "kernel", options->kernel);
	json_put_string(out, "language", options->template_key.language->name);
	json_put_string(out, "interpreter", options->template_key.interpreter);
	json_put_string(out, "network", network_name(session));
	json_put_string(out, "taint", taint_names[options->taint]);
	json_put_bool(out, "untrusted", options->untrusted);
	json_put_bool(out, "durable", settings.is_durable);
	json_put_integer(out, "undo_steps", options->undo_steps);
	documents_put(out, &options->documents, &options->launch);
	free(workspace);
}

static void
take_over(struct session *session, struct connection *driver)
{
	struct request *request;

	session->epoch++;
	attachments_note(session, driver);
	TAILQ_FOREACH (request, &session->queue, entry)
		if (attachments_is_stale(session, request))
			request_reject(request, ERROR_STALE_EPOCH, STALE_MESSAGE);
}

void
open_answer(struct session *session, struct request *request)
{
	struct buf why = {0};

	if (!request->created && !check_agreement(session, request, &why)) {
		request_fail(request, ERROR_EXISTS, "the session \"%s\" exists, and %s",
		             session->name, buf_string(&why));
		buf_free(&why);
		return;
	}
	opening_raise_taint(&session->options, request->frame);
	if (request_flag(request, "takeover"))
		take_over(session, request->connection);
	attachments_note(session, request->connection);

	struct buf *out = response_begin(request);
	open_put_session(out, session,
	                 !request->created      ? "live"
	                 : session->was_resumed ? "checkpoint"
	                                        : "new");
	json_open(out, "guards", '[');
	for (size_t i = 0; i < session->set_aside.count; i++) {
		json_open(out, NULL, '{');
		json_put_string(out, "kind", "checkpoint");
		json_put_string(out, "message", session->set_aside.items[i]);
		json_close(out, '}');
	}
	json_close(out, ']');
	strlist_free(&session->set_aside);
	response_end(request);
}
