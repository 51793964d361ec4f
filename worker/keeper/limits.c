#include "worker/keeper/limits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "worker/keeper/descendants.h"
#include "worker/keeper/growth.h"

#define MIN_INTERVAL_MS 50
#define MAX_INTERVAL_MS 1000
#define DUTY_CYCLE 20
#define MAX_PAUSE_SECONDS 2.0
#define EVICTION_SECONDS 2
#define VFORK_SECONDS 0.25

/* A session's processes: this keeper's own, and then those of each peer in turn. */
struct sample {
	struct proctree tree;
	struct totals own, peers[LINK_MAX_PEERS];
};

static const struct timespec poll_pause = {.tv_nsec = 2000000};

static struct link_limits limits;
static struct totals last;
static struct timespec last_cpu;
static int interval_ms = -1;
static double session_due, family_due;

void
limits_set(const struct link_limits *given)
{
	limits = *given;
	limits.peer_count = MIN(limits.peer_count, LINK_MAX_PEERS);
	limits.running_count = MIN(limits.running_count, limits.peer_count);
	limits.survivor_keeper_count = MIN(limits.survivor_keeper_count, limits.running_count);
	limits.evictable_count =
	    MIN(limits.evictable_count, limits.peer_count - limits.running_count);
	interval_ms = MIN_INTERVAL_MS;
}

void
limits_forget(void)
{
	limits = (struct link_limits){0};
	last = (struct totals){0};
	interval_ms = -1;
	growth_restart(&limits, last, NULL);
}

int
limits_interval_ms(void)
{
	return interval_ms;
}

bool
limits_check_is_due(void)
{
	return interval_ms >= 0 && clock_now() >= session_due;
}

/* When a check that has just ended may be repeated. */
static double
next_due(double began)
{
	return began + MIN(DUTY_CYCLE * (clock_now() - began), MAX_PAUSE_SECONDS);
}

/* A worker that was alone at the last check, and has not run since, can have changed nothing. */
static bool
is_unchanged(pid_t worker)
{
	struct timespec cpu, before = last_cpu;
	clockid_t clock;

	if (clock_getcpuclockid(worker, &clock) != 0 || clock_gettime(clock, &cpu) < 0)
		return false;
	last_cpu = cpu;
	return last.processes == 1 && cpu.tv_sec == before.tv_sec && cpu.tv_nsec == before.tv_nsec;
}

static struct proctree
slice(struct proctree tree, size_t from, size_t to)
{
	return from < to ? (struct proctree){tree.items + from, to - from} : (struct proctree){0};
}

/* `with_copies` counts even the processes that call themselves keepers as this keeper's own. */
static void
take_sample(struct sample *sample, bool with_copies, size_t peer_count)
{
	struct proctree *tree = &sample->tree;

	*tree = (struct proctree){0};
	if (with_copies)
		descendants_list_with_copies(tree);
	else
		descendants_list(tree, getpid());
	sample->own = totals_of(*tree);
	for (size_t i = 0; i < peer_count; i++) {
		size_t first = tree->count;

		descendants_list(tree, limits.peers[i]);
		sample->peers[i] = totals_of(slice(*tree, first, tree->count));
	}
}

/* This keeper's processes, and those of its first `peer_count` peers. */
static struct proctree
with_peers(const struct sample *sample, size_t peer_count)
{
	size_t count = sample->own.processes;

	for (size_t i = 0; i < peer_count; i++)
		count += sample->peers[i].processes;
	return slice(sample->tree, 0, count);
}

/* Slower than adding resident sizes, but counts the pages that forked processes share once. */
static uint64_t
proportional_kb(struct proctree tree)
{
	uint64_t total = 0;

	for (size_t i = 0; i < tree.count; i++) {
		struct process now;
		uint64_t kb;
		char path[64];

		snprintf(path, sizeof(path), "/proc/%d/smaps_rollup", tree.items[i].pid);
		if (file_read_number(path, "\nPss:", &kb))
			total += kb;
		else if (process_read(tree.items[i].pid, &now))
			total += now.resident_kb;
	}
	return total;
}

static struct limit_result
compare(struct proctree tree, uint64_t processes, uint64_t memory_kb)
{
	struct totals totals = totals_of(tree);

	if (processes && (totals.processes > processes || totals.tasks > link_max_tasks(processes)))
		return (struct limit_result){.breach = BREACH_PROCESSES};
	if (memory_kb && totals.resident_kb > memory_kb &&
	    (totals.resident_kb = proportional_kb(tree)) > memory_kb)
		return (struct limit_result){BREACH_MEMORY, .resident_kb = totals.resident_kb};
	return (struct limit_result){0};
}

/* Of the workers that are running, the one that has grown most is killed. */
static struct limit_result
check_memory(const struct sample *sample)
{
	struct limit_result result = {0};
	bool may_be_victim = limits.peer_count == 0 || growth_own_kb(sample->own) > 0;

	/* An idle worker's keeper is not told when its running peers have ended. */
	if (with_peers(sample, limits.running_count).count == sample->own.processes)
		limits.running_count = 0;
	if (may_be_victim || limits.running_count > 0)
		result = compare(sample->tree, 0, limits.memory_kb);
	if (!result.breach) {
		growth_restart(&limits, sample->own, sample->peers);
	} else if (limits.evictable_count == 0) {
		/* A running peer's keeper judges for itself, but survivors and processes have no
		 * peers. */
		size_t judged = may_be_victim
		                    ? limits.running_count
		                    : MIN(limits.survivor_keeper_count, limits.running_count);

		result.victim = growth_find_victim(&limits, judged, sample->own, sample->peers);
		if (result.victim || !may_be_victim)
			result.breach = BREACH_NONE;
	}
	return result;
}

/* Earlier kernels' survivors count too. The keeper with the most processes is the victim. */
static struct limit_result
check_processes(const struct sample *sample)
{
	struct limit_result result =
	    compare(with_peers(sample, limits.survivor_keeper_count), limits.processes, 0);
	uint64_t most = sample->own.processes;
	pid_t victim = 0;

	for (size_t i = 0; i < limits.survivor_keeper_count; i++)
		if (sample->peers[i].processes > most) {
			most = sample->peers[i].processes;
			victim = limits.peers[i];
		}
	return result.breach && victim ? (struct limit_result){.victim = victim} : result;
}

/* A child of vfork(2) has its parent's very memory, which even proportional sizes count twice. */
static bool
may_count_twice(struct proctree tree)
{
	struct process parent;

	if (!limits.memory_kb || totals_of(tree).resident_kb <= limits.memory_kb)
		return false;
	for (size_t i = 0; i < tree.count; i++)
		if (tree.items[i].resident_kb > 0 && process_read(tree.items[i].parent, &parent) &&
		    parent.resident_kb == tree.items[i].resident_kb)
			return compare(tree, 0, limits.memory_kb).breach;
	return false;
}

/* Gives such a child a moment to exec or exit. It is not left out, since any child can mimic one.
 */
static void
take_settled_sample(struct sample *sample, bool with_copies)
{
	double deadline = clock_now() + VFORK_SECONDS;

	for (;;) {
		take_sample(sample, with_copies,
		            limits.memory_kb ? limits.peer_count : limits.survivor_keeper_count);
		if (!may_count_twice(sample->tree) || clock_now() >= deadline)
			return;
		proctree_free(&sample->tree);
		nanosleep(&poll_pause, NULL);
	}
}

static struct limit_result
check_session_once(bool with_copies)
{
	struct sample sample;

	take_settled_sample(&sample, with_copies);
	if (memcmp(&sample.own, &last, sizeof(last)) != 0)
		interval_ms = MIN_INTERVAL_MS;
	last = sample.own;

	struct limit_result result = check_processes(&sample);

	if (!result.breach && !result.victim && limits.memory_kb)
		result = check_memory(&sample);
	proctree_free(&sample.tree);
	return result;
}

static bool
has_evictable_workers(void)
{
	struct proctree tree = {0};

	for (size_t i = limits.peer_count - limits.evictable_count;
	     i < limits.peer_count && tree.count == 0; i++)
		descendants_list(&tree, limits.peers[i]);

	bool found = tree.count > 0;
	proctree_free(&tree);
	return found;
}

/*
 * Waits until the evicted workers are reaped: while they exit they still take a share of the pages,
 * which makes the others look smaller. They are not this keeper's children, so it has to poll.
 */
static void
evict(void)
{
	double deadline = clock_now() + EVICTION_SECONDS;

	if (link_send(KEEPER_LINK_FD, &(struct link_message){.type = LINK_EVICT}))
		while (has_evictable_workers() && clock_now() < deadline)
			nanosleep(&poll_pause, NULL);
	limits.evictable_count = 0;
}

static struct limit_result
check_session(pid_t worker, bool is_first, bool has_copies)
{
	bool with_copies = is_first && !has_copies;
	bool has_running_peers =
	    (limits.memory_kb && limits.running_count > 0) || limits.survivor_keeper_count > 0;

	if (!has_running_peers && is_unchanged(worker) && !has_copies)
		return (struct limit_result){0};

	double began = clock_now();
	struct limit_result result = check_session_once(with_copies);

	if (result.breach == BREACH_MEMORY && limits.evictable_count > 0) {
		evict();
		began = clock_now();
		result = check_session_once(with_copies);
	}
	/* A peer may have grown after it was listed, and before its proportional size was read. */
	if (result.breach == BREACH_MEMORY && has_running_peers)
		result = check_session_once(with_copies);
	/* Check again once the victim has gone, even if this worker has not run by then. */
	if (result.victim)
		last_cpu = (struct timespec){0};
	session_due = next_due(began);
	return result;
}

/* Checks only the survivors. The kernel's keeper checks them together with the rest of the session.
 */
static struct limit_result
check_survivors(void)
{
	double began = clock_now();
	struct proctree tree = {0};

	descendants_list(&tree, getpid());
	struct limit_result result = compare(tree, limits.processes, limits.memory_kb);

	proctree_free(&tree);
	session_due = next_due(began);
	return result;
}

/* Any process can take a keeper's name and escape its session's count. It is counted here. */
static struct limit_result
check_family(uint64_t members)
{
	double began = clock_now();
	struct proctree tree = {0};

	descendants_list_with_copies(&tree);
	struct limit_result result =
	    compare(tree, limits.processes ? (members + 1) * (limits.processes + 1) : 0,
	            (members + 1) * limits.memory_kb);

	result.by_family = result.breach != BREACH_NONE;
	proctree_free(&tree);
	family_due = next_due(began);
	return result;
}

struct limit_result
limits_check(pid_t worker, bool has_survivors, unsigned family_members)
{
	bool has_copies = family_members > (worker ? 1 : 0);
	struct limit_result result = {0};

	interval_ms = MIN(2 * interval_ms, MAX_INTERVAL_MS);
	if (worker)
		result = check_session(worker, family_members > 0, has_copies);
	else if (has_survivors)
		result = check_survivors();
	if (!result.breach && has_copies && clock_now() >= family_due) {
		struct limit_result family = check_family(family_members);

		if (family.breach)
			result = family;
	}
	return result;
}

bool
limits_exceeded_by_survivors(void)
{
	struct sample sample;

	take_sample(&sample, false, limits.peer_count);

	size_t own = sample.own.processes;
	/* The next kernel needs a process too. */
	bool is_exceeded = (limits.processes && own >= limits.processes) ||
	                   compare(with_peers(&sample, 0), limits.processes, 0).breach;

	if (!is_exceeded && own > 0 && compare(sample.tree, 0, limits.memory_kb).breach)
		is_exceeded =
		    !compare(slice(sample.tree, own, sample.tree.count), 0, limits.memory_kb)
		         .breach;
	proctree_free(&sample.tree);
	return is_exceeded;
}
