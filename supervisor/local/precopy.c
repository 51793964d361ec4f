#include "supervisor/local/precopy.h"

#include <math.h>
#include <time.h>

#include "common/clock.h"
#include "supervisor/local/copying.h"
#include "supervisor/local/undo_steps.h"

/* A program that sends cell after cell leaves no such gap, and so pays nothing. */
#define POLL_SECONDS 0.02

/* The threads of OpenMP and OpenBLAS spin for some tenths of a second after their last job. */
#define MAX_POLLS 25

/* Between completions or a slider's moves, forks take at most a tenth of a large kernel's time. */
#define POLL_COSTS 5

/* Whether any thread of the kernel has run since the last call, or that cannot be told. */
static bool
kernel_has_run(struct local_session *session)
{
	uint64_t before = session->precopy.kernel_cpu_ns;
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(worker_pid(session->worker), &clock) != 0 ||
	    clock_gettime(clock, &used) < 0)
		return true;
	session->precopy.kernel_cpu_ns = (uint64_t)used.tv_sec * 1000000000 + used.tv_nsec;
	return session->precopy.kernel_cpu_ns != before;
}

static void
reset(struct precopy *precopy)
{
	ev_timer_stop(EV_DEFAULT, &precopy->timer);
	*precopy = (struct precopy){.cost_seconds = precopy->cost_seconds};
}

static void
discard(struct local_session *session)
{
	if (session->precopy.worker)
		copying_discard(session, session->precopy.worker);
	reset(&session->precopy);
}

static void
on_evicted(void *owner, enum shortage shortage UNUSED)
{
	discard(owner);
}

static void
on_ready(void *owner)
{
	struct local_session *session = owner;
	struct precopy *precopy = &session->precopy;

	precopy->cost_seconds = clock_now() - precopy->ordered_at;
	worker_set_limits(precopy->worker, &session->limits);
	worker_set_evictable(precopy->worker, on_evicted);
	worker_update_keeper(session->worker);
}

/* A step's guards are for a snapshot, and are not shown. */
static bool
on_record(void *owner UNUSED, struct record *record)
{
	return record->tag == RECORD_GUARD;
}

/* The next cell orders its own copy, and reports the cause if that fails too. */
static void
on_ended(void *owner, const struct worker_end *end UNUSED)
{
	reset(&((struct local_session *)owner)->precopy);
}

static bool
would_be_used(const struct local_session *session)
{
	const struct undo_step *step = undo_steps_newest(session);

	return step && step->unprotected == 0 && worker_report(step->worker)->suits_precopy;
}

static void
order(struct local_session *session)
{
	static const struct worker_events events = {
	    .ready = on_ready, .record = on_record, .ended = on_ended};
	struct copy_options options = {.flags = undo_steps_copy_flags(session) | JOB_AHEAD,
	                               .mount = -1};

	ev_timer_stop(EV_DEFAULT, &session->precopy.timer);
	session->precopy.is_wanted = false;
	session->precopy.ordered_at = clock_now();
	session->precopy.worker = worker_copy(session->worker, &options, &events, session);
}

static void
on_timer(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	struct local_session *session = CONTAINER_OF(timer, struct local_session, precopy.timer);
	struct precopy *precopy = &session->precopy;

	if (!would_be_used(session) || ++precopy->polls > MAX_POLLS)
		reset(precopy);
	else if (!kernel_has_run(session))
		order(session);
}

static void
want(struct local_session *session, double poll_seconds)
{
	discard(session);
	session->precopy.is_wanted = true;
	ev_timer_init(&session->precopy.timer, on_timer, 0, poll_seconds);
}

void
precopy_request(struct local_session *session)
{
	want(session, POLL_SECONDS);
}

void
precopy_follow_state(struct local_session *session)
{
	struct precopy *precopy = &session->precopy;
	bool is_idle = session->state == LOCAL_IDLE;

	if (precopy->is_wanted)
		(is_idle ? ev_timer_again : ev_timer_stop)(EV_DEFAULT, &precopy->timer);
	else if (precopy->worker && !is_idle)
		want(session, fmax(POLL_SECONDS, precopy->cost_seconds * POLL_COSTS));
}

struct worker *
precopy_take(struct local_session *session)
{
	struct worker *worker = session->precopy.worker;

	if (worker)
		worker_set_evictable(worker, NULL);
	reset(&session->precopy);
	return worker;
}
