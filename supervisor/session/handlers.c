#include "supervisor/session/handlers.h"

#include "supervisor/daemon/daemon.h"
#include "supervisor/guard/guard.h"
#include "supervisor/local/background.h"
#include "supervisor/local/closing.h"
#include "supervisor/local/history.h"
#include "supervisor/local/run.h"
#include "supervisor/local/runs.h"
#include "supervisor/local/snapshots.h"
#include "supervisor/permissions/gate.h"
#include "supervisor/remote/remote.h"
#include "supervisor/services/checkpoints.h"
#include "supervisor/session/attachments.h"
#include "supervisor/session/deletion.h"
#include "supervisor/session/listing.h"
#include "supervisor/session/open.h"

typedef void handler(struct session *session, struct request *request);

static void
condemn_if_catastrophic(const struct session *session, struct request *request)
{
	const struct json *code = request_field(request, "code");
	struct buf reason = {0};

	if (session->options.template_key.language->is_guarded &&
	    guard_finds_catastrophe(json_string(code), json_length(code), &reason))
		request_reject(request, ERROR_BLOCKED_COMMAND, buf_string(&reason));
	buf_free(&reason);
}

static void
execute(struct session *session, struct request *request)
{
	if (!runs_admit(session, request))
		return;
	condemn_if_catastrophic(session, request);
	lifecycle_enqueue(session, request);
}

static void
judge_completeness(struct session *session, struct request *request)
{
	if (session->run && session->run->type == REQUEST_EXECUTE) {
		if (!session->aside)
			lifecycle_begin(session_create_aside(session), NULL, NULL);
		session = session->aside;
	}
	lifecycle_enqueue(session, request);
}

static void
interrupt(struct session *session, struct request *request)
{
	lifecycle_interrupt(session, json_bool(request_field(request, "kill"), true));
	request_succeed(request);
}

static void
restart(struct session *session, struct request *request)
{
	/* A full connection may restart its way out, but not pile up restarts that wait. */
	if (request->connection->refusing && !TAILQ_EMPTY(&session->waiters))
		request_fail_crowded(request);
	else
		lifecycle_restart(session, request);
}

static void
close_session(struct session *session, struct request *request)
{
	if (!request_flag(request, "keep"))
		closing_discard(session, ERROR_ABORTED, request);
	else if (session->established)
		lifecycle_keep(session, request);
	else
		lifecycle_close(session, ERROR_ABORTED, request);
}

static void
cancel(struct session *session, struct request *request)
{
	struct run *run = runs_named(session, request);
	struct request *queued;

	if (!run)
		return;
	if (run_has_ended(run)) {
		request_succeed(request);
		return;
	}
	/* One that is only being cleared up after has ended by itself. */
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
		subscribers_attach(run, request, INT64_MAX, -1);
}

static void
list_checkpoints(struct session *session UNUSED, struct request *request)
{
	checkpoints_list(request);
}

static void
drop(struct session *session, struct request *request)
{
	if (request_string(request, "snapshot"))
		snapshots_drop(session, request);
	else
		checkpoints_drop(request);
}

/* What is not listed just takes its turn. */
static handler *const handlers[REQUEST_TYPES] = {
    [REQUEST_EXECUTE] = execute,
    [REQUEST_IS_COMPLETE] = judge_completeness,
    [REQUEST_INTERRUPT] = interrupt,
    [REQUEST_RESTART] = restart,
    [REQUEST_CLOSE] = close_session,
    [REQUEST_ATTACH] = runs_attach,
    [REQUEST_CANCEL] = cancel,
    [REQUEST_RUNS] = runs_list,
    [REQUEST_HISTORY] = history_answer,
    [REQUEST_CHECKPOINTS] = list_checkpoints,
    [REQUEST_DROP] = drop,
};

static void
handle_for_name(const char *name, struct request *request)
{
	bool is_stored = checkpoints_may_exist(name);

	if (request->type == REQUEST_CLOSE && request_flag(request, "keep"))
		request_succeed(request);
	else if (request->type == REQUEST_CLOSE)
		deletion_start(name, NULL, request);
	else if (is_stored && request->type == REQUEST_CHECKPOINTS)
		checkpoints_list(request);
	else if (is_stored && request->type == REQUEST_DROP &&
	         request_string(request, "checkpoint"))
		checkpoints_drop(request);
	else
		request_fail(request, ERROR_NO_SESSION,
		             is_stored ? "the session \"%s\" is stopped; open it first"
		                       : "there is no session \"%s\"",
		             name);
}

void
handle_for_session(struct request *request)
{
	const char *name = request_string(request, "session");
	struct session *session = session_find(name);
	handler *handle = handlers[request->type];

	if (!session) {
		handle_for_name(name, request);
	} else if (attachments_is_stale(session, request)) {
		request_fail(request, ERROR_STALE_EPOCH, STALE_MESSAGE);
	} else if (session->relay) {
		if (request->type == REQUEST_EXECUTE && session->relay->kind->is_distrusted)
			condemn_if_catastrophic(session, request);
		relay_forward(session, request);
	} else if (session->gate && request->type == REQUEST_CLOSE) {
		gate_refuse(session, ERROR_ABORTED, CLOSED_MESSAGE);
		handle_again(request);
	} else if (session->gate || session->is_being_kept) {
		TAILQ_INSERT_TAIL(&session->latecomers, request, entry);
	} else if (handle) {
		bool has_queued = request->type == REQUEST_EXECUTE;

		handle(session, request);
		/* Any request keeps its session from expiring. */
		if (!has_queued)
			lifecycle_touch(session);
	} else {
		lifecycle_enqueue(session, request);
	}
}

/* The `close` for an owner that has gone, if the session has been kept meanwhile. */
static bool
is_outdated(const struct request *request)
{
	if (!request_is_internal(request) || request_flag(request, "keep"))
		return false;
	const struct session *session = session_find(request_string(request, "session"));

	return !session || session->is_named;
}

void
handle_again(struct request *request)
{
	if (service_is_stopping())
		request_fail(request, ERROR_SHUTTING_DOWN, "the supervisor is shutting down");
	else if (request->type == REQUEST_OPEN)
		open_handle(request);
	else if (is_outdated(request))
		request_succeed(request);
	else
		handle_for_session(request);
}

void
handle_sessions(struct request *request)
{
	listing_put(response_begin(request), "sessions");
	response_end(request);
}
