/* `execute`: runs a cell. */
#include <stdlib.h>

#include "common/alloc.h"
#include "protocol/undo_cell.h"
#include "supervisor/base/counts.h"
#include "supervisor/base/forked_job.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/config/settings.h"
#include "supervisor/local/background.h"
#include "supervisor/local/queue.h"
#include "supervisor/local/remount.h"
#include "supervisor/local/run.h"
#include "supervisor/local/run_input.h"
#include "supervisor/local/runs.h"
#include "supervisor/local/session.h"
#include "supervisor/local/undo.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/remote/remote.h"
#include "supervisor/remote/translation.h"
#include "supervisor/session/command_guard.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/stream.h"

static bool
check(struct session *session, struct request *request)
{
	if (request_flag(request, "pipe") &&
	    (!request_string(request, "run") || request_flag(request, "stdin") ||
	     request_flag(request, "background"))) {
		request_fail(request, ERROR_BAD_REQUEST,
		             "\"pipe\" needs a \"run\" for `send` to name, and goes with neither "
		             "\"stdin\" nor \"background\"");
		return false;
	}
	return session->has_remote_guard || !session->options.template_key.language->is_guarded ||
	       command_guard_check(session, request);
}

static void
receive(struct local_session *session, struct request *request)
{
	if (runs_admit(session, request))
		TAILQ_INSERT_TAIL(&session->queue, request, entry);
}

static bool
wants_protection(const struct local_session *session, const struct request *request)
{
	return !request->was_protected &&
	       json_bool(request_field(request, "protect"),
	                 session->base.options.protect && !request_flag(request, "silent"));
}

/* A `%undo` cell has two turns: to undo, and to be answered. False for any other cell. */
static bool
take_undo_cell(struct local_session *session, struct request *request)
{
	const struct json *code = request_field(request, "code");
	struct buf why = {0};
	struct undo_cell cell;

	if (!undo_cell_parse(json_string(code), json_length(code), &cell, &why))
		return false;
	struct run *run = runs_of(session, request);

	if (cell.count == 0) {
		request_reject(request, ERROR_BAD_REQUEST, buf_string(&why));
	} else if (!request->was_undone) {
		request->was_undone = true;
		session->task = undo_start_for_cell(session, request, &cell);
	} else {
		TAILQ_REMOVE(&session->queue, request, entry);
		stream_add_sender(&run->stream, request);
		run_end_unsent(run, request);
	}
	buf_free(&why);
	return true;
}

/* False after rejecting the cell. */
static bool
pass_pipe(struct local_session *session, struct request *request)
{
	int pipe = run_input_open_pipe(request->run->sent);

	if (pipe >= 0) {
		worker_pass_descriptor(session->worker, pipe);
		return true;
	}

	char *message =
	    xasprintf("cannot make the cell's pipe: %m" SEE_RUNBOOK("out-of-resources"));

	request_reject(request, ERROR_LIMIT, message);
	free(message);
	return false;
}

/* Before the turn in which it runs, a cell can have others: to remount, to park a copy, and for the
 * tracker. */
static void
take_turn(struct local_session *session, struct request *request)
{
	bool is_background = request_flag(request, "background");

	if (!request->was_remounted && !request->was_protected && remount_is_needed(session)) {
		request->was_remounted = true;
		session->task = remount_start(session);
	} else if (!is_background && take_undo_cell(session, request)) {
		return;
	} else if (!is_background && wants_protection(session, request)) {
		request->was_protected = true;
		session->task = undo_protect(session, request);
	} else if (session->base.options.tracks_files && !request->was_tracked) {
		request->was_tracked = true;
		session->task = tracking_start_cell(session, request);
	} else if (is_background) {
		queue_start_task(session, request, background_start);
	} else if (!request_flag(request, "pipe") || pass_pipe(session, request)) {
		if (!request->was_protected)
			undo_note_unprotected(session, request);
		queue_start_job(session, request);
	}
}

static void
respond(struct remote_session *remote, struct request *request, const struct json *response)
{
	/* Only a resent run's response has a `state`, and that run has been counted. */
	if (!json_get(response, "state")) {
		counts.cells++;
		counts.timeouts += reply_code(response) == ERROR_TIMEOUT;
		counts.crashes += reply_code(response) == ERROR_KERNEL_DIED;
	}
	translation_respond(remote, request, response);
}

static const struct local_handler local_handler = {
    .receive = receive, .take_turn = take_turn, .job = JOB_EXECUTE};

static const struct remote_handler remote_handler = {.respond = respond,
                                                     .allowance = deadlines_allow_code};

REQUEST_TYPE(execute, .roles = ROLE_CLIENT,
             .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED | REQUEST_CELL, .check = check,
             .local = &local_handler, .remote = &remote_handler);
