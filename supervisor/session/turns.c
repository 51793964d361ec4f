#include "supervisor/session/turns.h"

#include <string.h>

#include "common/alloc.h"
#include "supervisor/broker/dispatcher.h"
#include "supervisor/run/runs.h"
#include "supervisor/session/background.h"
#include "supervisor/session/fork.h"
#include "supervisor/session/snapshots.h"
#include "supervisor/session/undo.h"
#include "supervisor/stored/checkpoints.h"

static struct task *
start_snapshot(struct session *session, struct request *request)
{
	if (!snapshots_have_room(session, request))
		return NULL;
	return (request_flag(request, "files") ? checkpoints_take : snapshots_take)(session,
	                                                                            request);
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

static bool
is_undo_cell(const struct request *request)
{
	static const char line[] = "%undo", blanks[] = " \t\r\n";
	const struct json *field = request_field(request, "code");
	const char *code = json_string(field);

	if (request->type != REQUEST_EXECUTE || !code)
		return false;

	size_t at = strspn(code, blanks);
	if (!starts_with(code + at, line))
		return false;
	at += strlen(line);
	return at + strspn(code + at, blanks) == json_length(field);
}

/* It has two turns: one to go back, and one to be answered as a cell that printed nothing. */
static void
take_undo_cell(struct session *session, struct request *request)
{
	struct run *run = runs_of(session, request);

	if (!request->was_undone) {
		request->was_undone = true;
		session->task = undo_start_for_cell(session, request);
		return;
	}
	TAILQ_REMOVE(&session->queue, request, entry);
	followers_add_sender(run, request);
	run_end(run);
}

void
turn_take(struct session *session, struct request *request)
{
	task_starter *start =
	    request_flag(request, "background") ? background_start : starters[request->type];

	if (!start && is_undo_cell(request)) {
		take_undo_cell(session, request);
		return;
	}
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
	session->run = runs_of(session, request);
	followers_add_sender(session->run, request);
	run_begin(session->run, request, session->worker);
}
