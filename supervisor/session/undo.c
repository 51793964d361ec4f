#include "supervisor/session/undo.h"

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/run/response.h"
#include "supervisor/run/runs.h"
#include "supervisor/session/lifecycle.h"
#include "supervisor/session/takeover.h"

#define NOTHING_TO_UNDO "there is nothing to undo: only the last %d protected cells can be"

struct undo_step {
	TAILQ_ENTRY(undo_step) entry;
	struct session *session;
	struct worker *worker;
};

static const struct copy_wishes to_park = {.flags = JOB_PARK | JOB_HOLD, .mount = -1};

static struct undo_step *
newest(const struct session *session)
{
	return TAILQ_FIRST(&session->undo_steps);
}

static void
destroy(struct undo_step *step)
{
	TAILQ_REMOVE(&step->session->undo_steps, step, entry);
	free(step);
}

static void
discard(struct undo_step *step)
{
	copying_discard(step->session, step->worker);
	destroy(step);
}

/* Discards all but the newest `kept`. */
static void
trim(struct session *session, unsigned kept)
{
	unsigned seen = 0;

	for (struct undo_step *step, *next = newest(session); (step = next);) {
		next = TAILQ_NEXT(step, entry);
		if (++seen > kept)
			discard(step);
	}
}

static void
on_ended(void *owner, const struct worker_end *end)
{
	struct undo_step *step = owner;
	struct session *session = step->session;

	log_warning("session %s has lost a snapshot: %s", session->name, end->cause);
	destroy(step);
	/* With a step missing, `undo` would go further back than it says. */
	trim(session, 0);
}

static void
add(struct session *session, struct worker *parked)
{
	static const struct worker_events events = {.ended = on_ended};
	struct undo_step *step = xcalloc(1, sizeof(*step));

	*step = (struct undo_step){.session = session, .worker = parked};
	TAILQ_INSERT_HEAD(&session->undo_steps, step, entry);
	worker_hand_over(parked, &events, step);
	worker_set_limits(parked, &session->options.limits);
}

static void
on_undone(struct copying *copying, struct worker *copy UNUSED)
{
	struct session *session = copying->session;
	struct buf *out = response_begin(copying->request);
	struct undo_step *used = newest(session);

	if (used)
		discard(used);
	json_put_integer(out, "generation", session->generation);
	response_put_guards(out, &copying->said);
	response_end(copying->request);
}

struct task *
undo_start(struct session *session, struct request *request)
{
	struct undo_step *step = newest(session);

	if (step)
		return takeover_start(&(struct copying){.session = session,
		                                        .request = request,
		                                        .made = on_undone,
		                                        .failed = copying_fail_request},
		                      step->worker);
	request_fail(request, ERROR_NOT_FOUND, NOTHING_TO_UNDO, UNDO_DEPTH);
	return NULL;
}

static void
on_cell_undone(struct copying *copying, struct worker *copy UNUSED)
{
	struct undo_step *used = newest(copying->session);
	struct buf *guards = &copying->said.guards;

	if (used)
		discard(used);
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
undo_start_for_cell(struct session *session, struct request *request)
{
	struct undo_step *step = newest(session);

	if (step)
		return takeover_start(&(struct copying){.session = session,
		                                        .context = runs_of(session, request),
		                                        .made = on_cell_undone,
		                                        .failed = on_cell_not_undone},
		                      step->worker);

	char *message = xasprintf(NOTHING_TO_UNDO, UNDO_DEPTH);
	request_condemn(request, ERROR_NOT_FOUND, message);
	free(message);
	return NULL;
}

static void
on_protected(struct copying *copying, struct worker *copy)
{
	add(copying->session, copy);
	trim(copying->session, UNDO_DEPTH);
	((struct run *)copying->context)->is_protected = true;
	if (copying->session->worker)
		worker_spare(copying->session->worker, copy);
}

/* The cell runs all the same: to refuse it would leave no way to free what is short. */
static void
on_unprotected(struct copying *copying, enum error_code code UNUSED, const char *message)
{
	trim(copying->session, 0);
	answer_add_guard(&((struct run *)copying->context)->answer, "protect", message);
}

struct task *
undo_protect(struct session *session, struct request *request)
{
	return copying_start(&(struct copying){.session = session,
	                                       .context = runs_of(session, request),
	                                       .made = on_protected,
	                                       .failed = on_unprotected},
	                     session->worker, &to_park);
}

static void
on_recovered(struct copying *copying, struct worker *copy UNUSED)
{
	struct run *run = copying->context;
	struct buf *guards = &copying->said.guards;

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
undo_recover(struct session *session, struct run *run)
{
	struct undo_step *step = run->is_protected ? newest(session) : NULL;

	if (!step)
		return NULL;
	/* Older copies may be what fills the memory, and would make the next try fail too. */
	if (run->ending.code == ERROR_OUT_OF_MEMORY)
		trim(session, 1);
	return takeover_start(
	    &(struct copying){
	        .session = session, .context = run, .made = on_recovered, .failed = on_unrecovered},
	    step->worker);
}

void
undo_forget(struct session *session)
{
	trim(session, 0);
}
