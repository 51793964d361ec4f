/* Which processes outlive a worker: see worker_spare() and protocol/link.h. */
#include "supervisor/kernel/worker_state.h"

/* Another family began after a restart, which nothing has survived. */
static struct link_mark
mark_for(const struct worker *worker, const struct worker *parked)
{
	if (!parked || parked->family != worker->family || !parked->keeper_start_time)
		return (struct link_mark){0};
	return (struct link_mark){parked->keeper, parked->keeper_start_time};
}

static void
kill_younger(struct worker *worker, struct link_mark mark)
{
	if (!link_mark_is_before(mark, worker->mark))
		return;
	worker->mark = mark;
	worker_order_kill(worker);
}

void
worker_spare(struct worker *worker, const struct worker *parked)
{
	struct link_mark mark = mark_for(worker, parked);

	if (worker->killed) {
		kill_younger(worker, mark);
		return;
	}
	worker->mark = mark;
	/* A keeper with an outdated mark is corrected when it reports survivors. */
	if (mark.pid)
		(void)worker_tell_keeper(worker,
		                         &(struct link_message){.type = LINK_SPARE, .mark = mark});
}

void
workers_kill_survivors(struct worker_limits *limits, const struct worker *parked)
{
	struct worker *worker;

	LIST_FOREACH (worker, &limits->workers, limits_entry)
		if (worker->is_survivors)
			kill_younger(worker, mark_for(worker, parked));
}

void
worker_watch_survivors(struct worker *kernel)
{
	if (kernel->limits->survivors > 0)
		limit_monitor_add(kernel);
}

void
survivors_drain(const struct worker_limits *limits)
{
	struct worker *worker;

	if (!limits || limits->survivors == 0)
		return;
	LIST_FOREACH (worker, &limits->workers, limits_entry)
		if (worker->is_survivors)
			worker_drain(worker);
}
