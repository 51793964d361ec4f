#include "supervisor/local/scheduler.h"

#include "common/alloc.h"
#include "protocol/undo_cell.h"
#include "supervisor/local/background.h"
#include "supervisor/local/fork.h"
#include "supervisor/local/runs.h"
#include "supervisor/local/snapshots.h"
#include "supervisor/local/undo.h"
#include "supervisor/services/checkpoints.h"
#include "supervisor/services/tools.h"

static struct task *
start_snapshot(struct session *session, struct request *request)
{
	if (!snapshots_have_room(session, request))
		return NULL;
	return request_flag(request, "files") ? snapshots_flush(session, request, checkpoints_take)
	                                      : snapshots_take(session, request);
}

static struct task *
start_restore(struct session *session, struct request *request)
{
	const char *checkpoint = request_string(request, "checkpoint");

	if (!checkpoint) {
		const struct snapshot *snapshot = snapshots_named(session, request);

		if (!snapshot)
			return NULL;
		checkpoint = snapshot->checkpoint;
	}
	request->checkpoint = xstrdup(checkpoint);
	return (checkpoint ? checkpoints_restore : snapshots_restore)(session, request);
}

static struct task *
start_fork(struct session *session, struct request *request)
{
	return (request_string(request, "checkpoint") ? checkpoints_fork : fork_start)(session,
	                                                                               request);
}

/* What is not listed is a job for the kernel. */
static task_starter *const starters[REQUEST_TYPES] = {
    [REQUEST_SNAPSHOT] = start_snapshot,
    [REQUEST_RESTORE] = start_restore,
    [REQUEST_UNDO] = undo_start,
    [REQUEST_FORK] = start_fork,
    [REQUEST_CHECKPOINT] = checkpoints_take,
    [REQUEST_TOOL] = dispatcher_start,
    [REQUEST_CLOSE] = checkpoints_take,
};

bool
turn_needs_kernel(const struct request *request)
{
	if (request->type == REQUEST_FORK)
		return !request_string(request, "snapshot") &&
		       !request_string(request, "checkpoint");
	return request->type == REQUEST_SNAPSHOT || !starters[request->type];
}

static bool
wants_protection(const struct session *session, const struct request *request)
{
	return request->type == REQUEST_EXECUTE && !request->was_protected &&
	       json_bool(request_field(request, "protect"),
	                 session->options.protect && !request_flag(request, "silent"));
}

/* It has two turns: one to go back, and one to be answered. False for any other request. */
static bool
take_undo_cell(struct session *session, struct request *request)
{
	const struct json *code = request_field(request, "code");
	struct buf why = {0};
	unsigned count;

	if (request->type != REQUEST_EXECUTE ||
	    !undo_cell_parse(json_string(code), json_length(code), &count, &why))
		return false;
	struct run *run = runs_of(session, request);

	if (count == 0) {
		request_reject(request, ERROR_BAD_REQUEST, buf_string(&why));
	} else if (!request->was_undone) {
		request->was_undone = true;
		session->task = undo_start_for_cell(session, request, count);
	} else {
		TAILQ_REMOVE(&session->queue, request, entry);
		subscribers_add_sender(run, request);
		run_end_unsent(run, request);
	}
	buf_free(&why);
	return true;
}

void
turn_take(struct session *session, struct request *request)
{
	task_starter *start =
	    request_flag(request, "background") ? background_start : starters[request->type];

	if (!start && take_undo_cell(session, request))
		return;
	if (!start && wants_protection(session, request)) {
		request->was_protected = true;
		session->task = undo_protect(session, request);
		return;
	}
	TAILQ_REMOVE(&session->queue, request, entry);
	if (start) {
		session->task = start(session, request);
		return;
	}
	if (!request->was_protected)
		undo_note_unprotected(session, request);
	session->run = runs_of(session, request);
	subscribers_add_sender(session->run, request);
	run_begin(session->run, request, session->worker);
}
