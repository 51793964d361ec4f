/* Tells keepers their session's limits and peers, and has those of busy workers check them. */
#include "supervisor/kernel/worker_state.h"

#define LIMIT_MONITOR_SECONDS 0.05

static TAILQ_HEAD(, worker) busy = TAILQ_HEAD_INITIALIZER(busy);
static ev_timer ticker;

/* A spawned process has no peers, so that only the kernel's keeper reads all of a session. */
static bool
is_peer(const struct worker *worker, const struct worker *other)
{
	bool shares_pids = other->family == worker->family ||
	                   (other->is_process && !other->family->has_namespaces);

	return other != worker && !worker->is_process && shares_pids && other->keeper &&
	       !other->killed;
}

enum activity {
	SURVIVING,
	RUNNING,
	IDLE,
	EVICTABLE
};

static enum activity
activity_of(const struct worker *worker)
{
	if (worker->is_survivors || worker->is_process)
		return SURVIVING;
	if (worker->evict)
		return EVICTABLE;
	return worker->job || worker->is_background_run ? RUNNING : IDLE;
}

static void
add_peers(const struct worker *worker, enum activity activity, struct link_limits *limits)
{
	const struct worker *other;

	LIST_FOREACH (other, &worker->limits->workers, limits_entry)
		if (is_peer(worker, other) && activity_of(other) == activity &&
		    limits->peer_count < LINK_MAX_PEERS)
			limits->peers[limits->peer_count++] = other->keeper;
}

void
limit_monitor_describe(const struct worker *worker, struct link_limits *limits)
{
	if (!worker->limits)
		return;
	limits->memory_kb = worker->limits->memory_mb * KIB;
	limits->processes = worker->limits->processes;
	limits->is_background_run = worker->is_background_run;
	add_peers(worker, SURVIVING, limits);
	limits->survivor_keeper_count = limits->peer_count;
	add_peers(worker, RUNNING, limits);
	limits->running_count = limits->peer_count;
	add_peers(worker, IDLE, limits);

	uint32_t others = limits->peer_count;

	add_peers(worker, EVICTABLE, limits);
	limits->evictable_count = limits->peer_count - others;
}

void
worker_update_keeper(struct worker *worker)
{
	struct link_message message = {.type = LINK_LIMITS};

	if (!worker->limits->memory_mb)
		return;
	limit_monitor_describe(worker, &message.limits);
	/* If the message is lost, the next LINK_WATCH carries the same limits. */
	(void)worker_tell_keeper(worker, &message);
}

void
limit_monitor_forward_oom_kill(const struct worker *sender, struct link_message *message)
{
	struct worker *other;

	/* If the message is lost, the sender's next check sends it again. */
	LIST_FOREACH (other, &sender->limits->workers, limits_entry)
		if (is_peer(sender, other) && activity_of(other) < IDLE &&
		    other->keeper == message->oom_kill.keeper)
			(void)worker_tell_keeper(other, message);
}

void
limit_monitor_remove(struct worker *worker)
{
	if (worker->is_monitored)
		TAILQ_REMOVE(&busy, worker, monitor_entry);
	worker->is_monitored = false;
}

static void
on_tick(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	for (struct worker *worker, *next = TAILQ_FIRST(&busy); (worker = next);) {
		struct link_message message = {.type = LINK_WATCH};

		next = TAILQ_NEXT(worker, monitor_entry);
		limit_monitor_describe(worker, &message.limits);
		/* If the link is full, the keeper has enough LINK_WATCH messages waiting. */
		(void)worker_tell_keeper(worker, &message);
		if (!worker->job)
			limit_monitor_remove(worker);
	}
	if (TAILQ_EMPTY(&busy))
		ev_timer_stop(loop, timer);
}

void
limit_monitor_add(struct worker *worker)
{
	if (!worker->is_monitored)
		TAILQ_INSERT_TAIL(&busy, worker, monitor_entry);
	worker->is_monitored = true;
	if (!ev_is_active(&ticker)) {
		ev_timer_init(&ticker, on_tick, LIMIT_MONITOR_SECONDS, LIMIT_MONITOR_SECONDS);
		ev_timer_start(EV_DEFAULT, &ticker);
	}
}

void
worker_set_limits(struct worker *worker, struct worker_limits *limits)
{
	if (worker->limits)
		return;
	worker->limits = limits;
	LIST_INSERT_HEAD(&limits->workers, worker, limits_entry);
}

void
worker_mark_as_background_run(struct worker *worker, struct worker *kernel)
{
	worker->is_background_run = true;
	/* The next LINK_WATCH tells the kernel's keeper of its new peer. */
	if (kernel && worker->limits->memory_mb)
		limit_monitor_add(kernel);
}

const struct worker *
workers_next(const struct worker_limits *limits, const struct worker *after)
{
	return after ? LIST_NEXT(after, limits_entry) : LIST_FIRST(&limits->workers);
}

bool
workers_include(const struct worker_limits *limits, const struct worker *worker)
{
	const struct worker *member;

	LIST_FOREACH (member, &limits->workers, limits_entry)
		if (member == worker)
			return !member->killed;
	return false;
}
