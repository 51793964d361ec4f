#include "supervisor/session/snapshots.h"

#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/random.h"
#include "supervisor/run/response.h"
#include "supervisor/run/runs.h"
#include "supervisor/session/copying.h"
#include "supervisor/session/lifecycle.h"

#define NOTHING_TO_UNDO "there is nothing to undo: only the last %d protected cells can be"

static const struct copy_wishes to_park = {.flags = JOB_PARK, .mount = -1}, to_run = {.mount = -1};

static void
destroy(struct snapshot *snapshot)
{
	TAILQ_REMOVE(&snapshot->session->snapshots, snapshot, entry);
	free(snapshot->id);
	free(snapshot->checkpoint);
	free(snapshot);
}

static void
discard(struct snapshot *snapshot)
{
	copying_discard(snapshot->session, snapshot->worker);
	destroy(snapshot);
}

/* Discards those for `undo`, but for the newest `kept`. */
static void
trim_undo(struct session *session, unsigned kept)
{
	unsigned seen = 0;

	for (struct snapshot *snapshot, *next = TAILQ_FIRST(&session->snapshots);
	     (snapshot = next);) {
		next = TAILQ_NEXT(snapshot, entry);
		if (!snapshot->id && ++seen > kept)
			discard(snapshot);
	}
}

static void
on_ended(void *owner, const struct worker_end *end)
{
	struct snapshot *snapshot = owner;
	struct session *session = snapshot->session;
	bool was_for_undo = !snapshot->id;

	log_warning("session %s has lost a snapshot: %s", session->name, end->cause);
	destroy(snapshot);
	/* With a step missing, `undo` would go further back than it says. */
	if (was_for_undo)
		trim_undo(session, 0);
}

/* The newest is first. */
static struct snapshot *
add(struct session *session, struct worker *parked, const char *id)
{
	static const struct worker_events events = {.ended = on_ended};
	struct snapshot *snapshot = xcalloc(1, sizeof(*snapshot));

	*snapshot = (struct snapshot){.session = session, .worker = parked, .id = xstrdup(id)};
	TAILQ_INSERT_HEAD(&session->snapshots, snapshot, entry);
	worker_hand_over(parked, &events, snapshot);
	worker_set_limits(parked, &session->options.limits);
	return snapshot;
}

static struct snapshot *
find(const struct session *session, const char *id)
{
	struct snapshot *snapshot;

	TAILQ_FOREACH (snapshot, &session->snapshots, entry)
		if (id ? snapshot->id && strcmp(snapshot->id, id) == 0 : !snapshot->id)
			break;
	return snapshot;
}

struct snapshot *
snapshots_named(struct session *session, struct request *request)
{
	const char *id = request_string(request, "snapshot");
	struct snapshot *snapshot = find(session, id);

	if (!snapshot)
		request_fail(request, ERROR_NOT_FOUND, "the session %s has no snapshot \"%s\"",
		             session->name, id);
	return snapshot;
}

static void
on_taken(struct copying *copying, struct worker *copy)
{
	struct buf *out = response_begin(copying->request);
	char id[17];

	random_hex(id, sizeof(id));
	add(copying->session, copy, id)->checkpoint = xstrdup(copying->request->checkpoint);
	json_put_string(out, "snapshot", id);
	if (copying->request->checkpoint)
		json_put_string(out, "checkpoint", copying->request->checkpoint);
	response_put_guards(out, &copying->said);
	response_end(copying->request);
}

bool
snapshots_have_room(const struct session *session, struct request *request)
{
	const struct snapshot *snapshot;
	size_t count = 0;

	TAILQ_FOREACH (snapshot, &session->snapshots, entry)
		count += snapshot->id != NULL;
	if (count >= MAX_SNAPSHOTS)
		request_fail(request, ERROR_LIMIT, "a session may have %d snapshots; drop one",
		             MAX_SNAPSHOTS);
	return count < MAX_SNAPSHOTS;
}

struct task *
snapshots_take(struct session *session, struct request *request)
{
	if (session->worker)
		return copying_start(&(struct copying){.session = session,
		                                       .request = request,
		                                       .made = on_taken,
		                                       .failed = copying_fail_request},
		                     session->worker, &to_park);
	request_fail(request, ERROR_KERNEL_DIED, "the kernel died before it was copied");
	return NULL;
}

static void
on_restored(struct copying *copying, struct worker *copy)
{
	struct session *session = copying->session;
	struct buf *out = response_begin(copying->request);
	struct snapshot *used = copying->request->type == REQUEST_UNDO ? find(session, NULL) : NULL;

	if (used)
		discard(used);
	/* It rose when the kernel was ended for the files' sake. */
	session->generation -= copying->request->checkpoint != NULL;
	lifecycle_swap_kernel(session, copy);
	json_put_integer(out, "generation", session->generation);
	response_put_guards(out, &copying->said);
	response_end(copying->request);
}

static struct task *
go_back(struct snapshot *snapshot, struct request *request)
{
	return copying_start(&(struct copying){.session = snapshot->session,
	                                       .request = request,
	                                       .made = on_restored,
	                                       .failed = copying_fail_request},
	                     snapshot->worker, &to_run);
}

struct task *
snapshots_restore(struct session *session, struct request *request)
{
	struct snapshot *snapshot = snapshots_named(session, request);

	return snapshot ? go_back(snapshot, request) : NULL;
}

struct task *
snapshots_undo(struct session *session, struct request *request)
{
	struct snapshot *snapshot = find(session, NULL);

	if (snapshot)
		return go_back(snapshot, request);
	request_fail(request, ERROR_NOT_FOUND, NOTHING_TO_UNDO, UNDO_DEPTH);
	return NULL;
}

static void
on_cell_undone(struct copying *copying, struct worker *copy)
{
	struct snapshot *used = find(copying->session, NULL);
	struct buf *guards = &copying->said.guards;

	if (used)
		discard(used);
	lifecycle_swap_kernel(copying->session, copy);
	buf_add(&((struct run *)copying->context)->answer.guards, guards->data, guards->len);
}

static void
on_cell_not_undone(struct copying *copying, enum error_code code, const char *message)
{
	struct request *request = TAILQ_FIRST(&copying->session->queue);

	if (request && request->run == copying->context)
		request_condemn(request, code, message);
}

struct task *
snapshots_undo_for_cell(struct session *session, struct request *request)
{
	struct snapshot *snapshot = find(session, NULL);

	if (snapshot)
		return copying_start(&(struct copying){.session = session,
		                                       .context = runs_of(session, request),
		                                       .made = on_cell_undone,
		                                       .failed = on_cell_not_undone},
		                     snapshot->worker, &to_run);

	char *message = xasprintf(NOTHING_TO_UNDO, UNDO_DEPTH);
	request_condemn(request, ERROR_NOT_FOUND, message);
	free(message);
	return NULL;
}

void
snapshots_drop(struct session *session, struct request *request)
{
	struct snapshot *snapshot = snapshots_named(session, request);

	if (!snapshot)
		return;
	discard(snapshot);
	request_succeed(request);
}

static void
on_protected(struct copying *copying, struct worker *copy)
{
	add(copying->session, copy, NULL);
	trim_undo(copying->session, UNDO_DEPTH);
	((struct run *)copying->context)->is_protected = true;
}

/* The cell runs all the same: to refuse it would leave no way to free what is short. */
static void
on_unprotected(struct copying *copying, enum error_code code UNUSED, const char *message)
{
	trim_undo(copying->session, 0);
	answer_add_guard(&((struct run *)copying->context)->answer, "protect", message);
}

struct task *
snapshots_protect(struct session *session, struct request *request)
{
	return copying_start(&(struct copying){.session = session,
	                                       .context = runs_of(session, request),
	                                       .made = on_protected,
	                                       .failed = on_unprotected},
	                     session->worker, &to_park);
}

static void
on_recovered(struct copying *copying, struct worker *copy)
{
	struct run *run = copying->context;
	struct buf *guards = &copying->said.guards;

	lifecycle_swap_kernel(copying->session, copy);
	/* Older copies may be what fills the memory, and would make the next try fail too. */
	if (run->ending.code == ERROR_OUT_OF_MEMORY)
		trim_undo(copying->session, 1);
	run->ending.recovered = true;
	replace_string(
	    &run->ending.message,
	    xasprintf("%s; the variables are as they were before this cell", run->ending.message));
	buf_add(&run->answer.guards, guards->data, guards->len);
	run_end(run);
}

static void
on_unrecovered(struct copying *copying, enum error_code code UNUSED, const char *message)
{
	struct run *run = copying->context;

	answer_add_guard(&run->answer, "protect", message);
	lifecycle_lose_kernel(copying->session, run);
}

struct task *
snapshots_recover(struct session *session, struct run *run)
{
	struct snapshot *snapshot = run->is_protected ? find(session, NULL) : NULL;

	if (!snapshot)
		return NULL;
	return copying_start(
	    &(struct copying){
	        .session = session, .context = run, .made = on_recovered, .failed = on_unrecovered},
	    snapshot->worker, &to_run);
}

void
snapshots_forget(struct session *session, bool named_too)
{
	for (struct snapshot *snapshot, *next = TAILQ_FIRST(&session->snapshots);
	     (snapshot = next);) {
		next = TAILQ_NEXT(snapshot, entry);
		if (named_too || !snapshot->id)
			discard(snapshot);
	}
}
