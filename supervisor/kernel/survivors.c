/* Which processes outlive a worker: see worker_spare() and protocol/link.h. */
#include "supervisor/kernel/worker_state.h"

/* A worker of another family began after a restart, which no process survives. */
static struct link_cutoff
cutoff_for(const struct worker *worker, const struct worker *parked)
{
	if (!parked || parked->family != worker->family || !parked->keeper_start_time)
		return (struct link_cutoff){0};
	return (struct link_cutoff){parked->keeper, parked->keeper_start_time};
}

static void
kill_younger(struct worker *worker, struct link_cutoff cutoff)
{
	if (!link_cutoff_is_before(cutoff, worker->cutoff))
		return;
	worker->cutoff = cutoff;
	worker_order_kill(worker);
}

void
worker_spare(struct worker *worker, const struct worker *parked)
{
	struct link_cutoff cutoff = cutoff_for(worker, parked);

	if (worker->killed) {
		kill_younger(worker, cutoff);
		return;
	}
	worker->cutoff = cutoff;
	/* A keeper with an outdated cutoff is corrected when it reports survivors. */
	if (cutoff.pid)
		(void)worker_tell_keeper(
		    worker, &(struct link_message){.type = LINK_CUTOFF, .cutoff = cutoff});
}

void
workers_kill_survivors(struct worker_limits *limits, const struct worker *parked)
{
	struct worker *worker;

	LIST_FOREACH (worker, &limits->workers, limits_entry)
		if (worker->is_survivors && !worker->is_process)
			kill_younger(worker, cutoff_for(worker, parked));
}

void
worker_watch_survivors(struct worker *kernel)
{
	if (kernel->limits->survivors + kernel->limits->spawned > 0)
		limit_monitor_add(kernel);
}

void
survivors_drain(const struct worker_limits *limits)
{
	struct worker *worker;

	if (!limits || limits->survivors == 0)
		return;
	LIST_FOREACH (worker, &limits->workers, limits_entry)
		if (worker->is_survivors && !worker->is_process)
			worker_drain(worker);
}

void
survivors_begin(struct worker *worker)
{
	channel_close(worker);
	worker->job = 0;
	worker->is_survivors = worker->finishing = true;
	worker->limits->survivors += !worker->is_process;
}

bool
survivors_accept(struct worker *worker, struct link_cutoff spared)
{
	if (link_cutoff_is_before(worker->cutoff, spared) || !worker->cutoff.pid) {
		worker_kill(worker);
		return false;
	}
	worker->cutoff = spared;
	worker->killed = false;
	deadline_stop(&worker->deadline);
	/* The survivors' keeper may not have been told the limits yet. */
	limit_monitor_add(worker);
	return true;
}
