#include "supervisor/local/undo_steps.h"

#include <inttypes.h>

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/local/copying.h"

/* Each copy has its own page tables, with 8 bytes for a page of 4 KiB. */
#define PAGE_TABLE_DIVISOR 512

struct undo_step *
undo_steps_newest(const struct local_session *session)
{
	return TAILQ_FIRST(&session->undo_steps);
}

int64_t
undo_steps_first_span(const struct local_session *session)
{
	int64_t first = INT64_MAX;
	const struct undo_step *step;

	TAILQ_FOREACH (step, &session->undo_steps, entry)
		first = step->first_span;
	return first;
}

uint32_t
undo_steps_copy_flags(const struct local_session *session)
{
	return JOB_PARK | JOB_HOLD | (session->base.options.undo_steps > 1 ? JOB_MEASURE : 0);
}

static void
destroy(struct undo_step *step)
{
	TAILQ_REMOVE(&step->session->undo_steps, step, entry);
	free(step->title);
	free(step);
}

static void
discard(struct undo_step *step)
{
	copying_discard(step->session, step->worker);
	destroy(step);
}

/* `step` may be NULL. */
static void
discard_with_older(struct undo_step *step, enum undo_loss cause)
{
	for (struct undo_step *older; step; step = older) {
		older = TAILQ_NEXT(step, entry);
		step->session->undo_loss = cause;
		discard(step);
	}
}

void
undo_steps_trim(struct local_session *session, unsigned kept, enum undo_loss cause)
{
	struct undo_step *step = undo_steps_newest(session);

	for (; step && kept > 0; kept--)
		step = TAILQ_NEXT(step, entry);
	discard_with_older(step, cause);
}

static void
on_ended(void *owner, const struct worker_end *end)
{
	struct undo_step *step = owner;

	log_warning("session %s has lost a step of undo: %s", step->session->base.name, end->cause);
	step->session->undo_loss = UNDO_LOSS_DEATH;
	discard_with_older(TAILQ_NEXT(step, entry), UNDO_LOSS_DEATH);
	destroy(step);
}

static void
on_evicted(void *owner, enum shortage shortage)
{
	discard_with_older(owner,
	                   shortage == SHORT_SESSION ? UNDO_LOSS_MEMORY_MB : UNDO_LOSS_MACHINE);
}

static uint64_t
budget_kb(const struct local_session *session)
{
	uint64_t quarter_kb = session->limits.memory_mb * KIB / 4;

	return quarter_kb ? MIN(quarter_kb, UNDO_BUDGET_MB * KIB) : UNDO_BUDGET_MB * KIB;
}

/* A page shared by consecutive steps is counted once, for the newest of those steps. */
static uint64_t
cost_kb(const struct undo_step *step)
{
	return step->unshared_kb + worker_report(step->worker)->anonymous_kb / PAGE_TABLE_DIVISOR;
}

/* `step` is the second newest. */
static void
discard_excess(struct undo_step *step, bool is_precopy)
{
	unsigned kept = 1, most = step->session->base.options.undo_steps;
	uint64_t left_kb = budget_kb(step->session);

	for (; step && kept < most && cost_kb(step) <= left_kb; step = TAILQ_NEXT(step, entry)) {
		left_kb -= cost_kb(step);
		kept++;
	}
	/* Cells that come back to back have no precopies, and leave no later time to spare. */
	if (step && kept >= most && is_precopy)
		worker_delay_kill(step->worker);
	discard_with_older(step, kept < most ? UNDO_LOSS_BUDGET : UNDO_LOSS_COUNT);
}

/* A kernel that was restored or started afresh may share nothing with the step. */
static void
supersede(struct undo_step *older, const struct undo_step *newer)
{
	uint64_t left_kb = worker_report(older->worker)->anonymous_kb - older->unshared_kb;

	older->unshared_kb += newer->kernel == older->kernel
	                          ? MIN(worker_report(newer->worker)->released_kb, left_kb)
	                          : left_kb;
	worker_set_evictable(older->worker, on_evicted);
}

static pid_t
kernel_pid(const struct local_session *session)
{
	return session->worker ? worker_pid(session->worker) : 0;
}

void
undo_steps_add(struct local_session *session, struct worker *parked, char *title, bool is_precopy)
{
	static const struct worker_events events = {.ended = on_ended};
	struct undo_step *step = xcalloc(1, sizeof(*step)), *older;

	*step =
	    (struct undo_step){.session = session, .worker = parked, .kernel = kernel_pid(session)};
	step->title = title;
	step->first_span = session->tracking.spans + 1;
	TAILQ_INSERT_HEAD(&session->undo_steps, step, entry);
	worker_hand_over(parked, &events, step);
	worker_set_limits(parked, &session->limits);
	if ((older = TAILQ_NEXT(step, entry))) {
		supersede(older, step);
		discard_excess(older, is_precopy);
	}
	if (session->worker)
		worker_update_keeper(session->worker);
}

void
undo_steps_discard_newest(struct local_session *session)
{
	struct undo_step *step = undo_steps_newest(session);

	if (!step)
		return;
	if (TAILQ_NEXT(step, entry))
		worker_set_evictable(TAILQ_NEXT(step, entry)->worker, NULL);
	discard(step);
}

void
undo_steps_make_newest_evictable(struct local_session *session)
{
	worker_set_evictable(undo_steps_newest(session)->worker, on_evicted);
	worker_update_keeper(session->worker);
}

void
undo_steps_note_takeover(struct local_session *session)
{
	if (undo_steps_newest(session))
		undo_steps_newest(session)->kernel = kernel_pid(session);
}

static void
explain_loss(const struct local_session *session, struct buf *why)
{
	static const char remedy[] = "the last cell can always be undone, so undo a cell before "
	                             "running the next, or first save to a file what it replaces";

	switch (session->undo_loss) {
	case UNDO_LOSS_NONE:
		buf_add_string(why, "undo goes back no further than the session's start, its last "
		                    "restart, or a restored checkpoint");
		break;
	case UNDO_LOSS_UNPROTECTED:
		buf_add_string(why,
		               "a cell can be undone only if it was protected; leave out "
		               "--no-protect, give `cellar exec` or `cellar run` --protect, or "
		               "open the session with protect or undo_steps (--undo-steps)");
		break;
	case UNDO_LOSS_COUNT:
		buf_printf(why,
		           "the session's undo_steps is %u; to keep more, open one with a higher "
		           "undo_steps (--undo-steps)",
		           session->base.options.undo_steps);
		break;
	case UNDO_LOSS_BUDGET:
		buf_printf(why,
		           "older steps were dropped, since they held more than the memory budget "
		           "of %" PRIu64 " MiB; %s",
		           budget_kb(session) / KIB, remedy);
		break;
	case UNDO_LOSS_MEMORY_MB:
		buf_printf(why,
		           "older steps were dropped when the session reached its memory_mb of "
		           "%" PRIu64 "; to keep them, raise that",
		           session->limits.memory_mb);
		break;
	case UNDO_LOSS_MACHINE:
		buf_printf(why, "older steps were dropped when the machine ran short of memory; %s",
		           remedy);
		break;
	case UNDO_LOSS_DEATH:
		buf_add_string(why, "the copy from before an earlier cell was killed, perhaps for "
		                    "lack of memory");
		break;
	case UNDO_LOSS_NO_COPY:
		buf_add_string(why, "no copy could be made before a cell, whose guard said why");
		break;
	}
}

bool
undo_steps_suffice(const struct local_session *session, unsigned count, struct buf *why)
{
	const struct undo_step *step;
	unsigned kept = 0;

	TAILQ_FOREACH (step, &session->undo_steps, entry)
		kept++;
	if (kept >= count)
		return true;
	if (kept == 0)
		buf_add_string(why, "there is nothing to undo: ");
	else
		buf_printf(why, "only %u of the last %u cells can be undone, so none was: ", kept,
		           count);
	explain_loss(session, why);
	return false;
}
