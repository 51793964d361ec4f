#include "worker/keeper/limits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "worker/keeper/growth.h"

#define SHORTEST_REST_MS 50
#define LONGEST_REST_MS 1000
#define DUTY_CYCLE 20
#define EVICTION_SECONDS 2

static struct link_limits limits;
static struct tally last;
static int rest_ms = -1;
static double not_before;
static struct timespec last_cpu;

void
limits_set(const struct link_limits *given)
{
	limits = *given;
	limits.companion_count = MIN(limits.companion_count, LINK_MAX_COMPANIONS);
	limits.rival_count = MIN(limits.rival_count, limits.companion_count);
	limits.survivor_count = MIN(limits.survivor_count, limits.rival_count);
	limits.evictable_count =
	    MIN(limits.evictable_count, limits.companion_count - limits.rival_count);
	rest_ms = SHORTEST_REST_MS;
}

int
limits_rest_ms(void)
{
	return rest_ms;
}

bool
limits_may_look(void)
{
	return rest_ms >= 0 && clock_now() >= not_before;
}

/* A worker that was alone, and has not run since, can have changed nothing. */
static bool
is_still(pid_t worker)
{
	struct timespec cpu, before = last_cpu;
	clockid_t clock;

	if (clock_getcpuclockid(worker, &clock) != 0 || clock_gettime(clock, &cpu) < 0)
		return false;
	last_cpu = cpu;
	return last.processes == 1 && cpu.tv_sec == before.tv_sec && cpu.tv_nsec == before.tv_nsec;
}

/* Slow, but it counts once the pages that forked processes share. */
static uint64_t
proportional_kb(const struct proctree *tree)
{
	uint64_t total = 0;

	for (size_t i = 0; i < tree->count; i++) {
		struct process now;
		uint64_t kb;
		char path[64];

		snprintf(path, sizeof(path), "/proc/%d/smaps_rollup", tree->items[i].pid);
		if (file_read_number(path, "\nPss:", &kb))
			total += kb;
		else if (process_read(tree->items[i].pid, &now))
			total += now.resident_kb;
	}
	return total;
}

static struct finding
judge(const struct proctree *tree, uint64_t processes, uint64_t memory_kb)
{
	struct tally tally = tally_of(tree);

	if (processes && (tally.processes > processes || tally.tasks > link_max_tasks(processes)))
		return (struct finding){.breach = BREACH_PROCESSES};
	if (memory_kb && tally.resident_kb > memory_kb &&
	    (tally.resident_kb = proportional_kb(tree)) > memory_kb)
		return (struct finding){BREACH_MEMORY, .resident_kb = tally.resident_kb};
	return (struct finding){0};
}

/* Of the workers that are running, the one that pays is the one that has grown most. */
static struct finding
judge_memory(const struct proctree *all, struct proctree *tree, struct tally own)
{
	struct finding finding = {0};
	bool may_pay = limits.companion_count == 0 || growth_own_kb(own) > 0;

	for (size_t i = 0; i < limits.companion_count; i++) {
		proctree_select(all, limits.companions[i], KEEPER_NAME, tree);
		/* Nobody tells an idle worker's keeper that its rivals have ended. */
		if (i + 1 == limits.rival_count && tree->count == own.processes)
			limits.rival_count = 0;
	}
	if (may_pay || limits.rival_count > 0)
		finding = judge(tree, 0, limits.memory_kb);
	if (!finding.breach)
		growth_restart(all, &limits, own);
	else if (limits.evictable_count == 0 &&
	         (!may_pay || (finding.culprit = growth_find_culprit(all, &limits, own))))
		finding.breach = BREACH_NONE;
	return finding;
}

/* Those of earlier kernels count too. Whichever keeper has the most is the one to pay. */
static struct finding
judge_processes(const struct proctree *all, struct proctree *tree)
{
	size_t own = tree->count, most = own;
	pid_t culprit = 0;

	for (size_t i = 0; i < limits.survivor_count; i++) {
		size_t before = tree->count;

		proctree_select(all, limits.companions[i], KEEPER_NAME, tree);
		if (tree->count - before > most) {
			most = tree->count - before;
			culprit = limits.companions[i];
		}
	}
	struct finding finding = judge(tree, limits.processes, 0);

	tree->count = own;
	return finding.breach && culprit ? (struct finding){.culprit = culprit} : finding;
}

/* By themselves. The kernel's keeper judges them together with the rest of the session. */
static struct finding
judge_survivors(const struct proctree *all)
{
	struct proctree tree = {0};

	proctree_select(all, getpid(), KEEPER_NAME, &tree);
	struct finding finding = judge(&tree, limits.processes, limits.memory_kb);

	proctree_free(&tree);
	return finding;
}

bool
limits_are_broken_by_survivors(void)
{
	struct proctree all, tree = {0};

	if (!proctree_read_all(&all))
		fatal("cannot list the session's processes: %m");
	proctree_select(&all, getpid(), KEEPER_NAME, &tree);

	/* The next kernel needs a place too. */
	bool is_broken = limits.processes && tree.count >= limits.processes;
	size_t own = tree.count;

	is_broken |= judge(&tree, limits.processes, 0).breach != BREACH_NONE;
	for (size_t i = 0; i < limits.companion_count; i++)
		proctree_select(&all, limits.companions[i], KEEPER_NAME, &tree);
	if (!is_broken && own > 0 && judge(&tree, 0, limits.memory_kb).breach)
		is_broken = !judge(&(struct proctree){tree.items + own, tree.count - own}, 0,
		                   limits.memory_kb)
		                 .breach;
	proctree_free(&tree);
	proctree_free(&all);
	return is_broken;
}

static struct finding
judge_session(const struct proctree *all, bool has_copies)
{
	struct proctree tree = {0};

	proctree_select(all, getpid(), has_copies ? KEEPER_NAME : NULL, &tree);

	struct tally now = tally_of(&tree);
	struct finding finding = judge_processes(all, &tree);

	if (memcmp(&now, &last, sizeof(now)) != 0)
		rest_ms = SHORTEST_REST_MS;
	last = now;
	if (!finding.breach && !finding.culprit && limits.memory_kb)
		finding = judge_memory(all, &tree, now);
	proctree_free(&tree);
	return finding;
}

/* Any process can call itself a keeper, so what is left out of the members' counts is met here. */
static struct finding
judge_family(const struct proctree *all, uint64_t members)
{
	struct proctree tree = {0};

	proctree_select(all, getpid(), NULL, &tree);
	struct finding finding =
	    judge(&tree, limits.processes ? (members + 1) * (limits.processes + 1) : 0,
	          (members + 1) * limits.memory_kb);

	finding.by_family = finding.breach != BREACH_NONE;
	proctree_free(&tree);
	return finding;
}

static struct finding
look_once(pid_t worker, bool has_survivors, unsigned family_members, bool has_copies)
{
	struct finding finding = {0};
	struct proctree all;

	if (!proctree_read_all(&all))
		fatal("cannot list the session's processes: %m");
	if (worker)
		finding = judge_session(&all, has_copies || family_members == 0);
	else if (has_survivors)
		finding = judge_survivors(&all);
	if (!finding.breach && has_copies) {
		struct finding together = judge_family(&all, family_members);

		if (together.breach)
			finding = together;
	}
	proctree_free(&all);
	return finding;
}

static bool
has_evictable_workers(void)
{
	struct proctree all, tree = {0};

	if (!proctree_read_all(&all))
		fatal("cannot list the session's processes: %m");
	for (size_t i = limits.companion_count - limits.evictable_count; i < limits.companion_count;
	     i++)
		proctree_select(&all, limits.companions[i], KEEPER_NAME, &tree);

	bool found = tree.count > 0;
	proctree_free(&tree);
	proctree_free(&all);
	return found;
}

/*
 * Waits until they are reaped: while they exit they still take a share of the pages, which makes
 * the others look smaller. They are not our children, so there is nothing to do but look.
 */
static void
evict(void)
{
	static const struct timespec pause = {.tv_nsec = 2000000};
	double deadline = clock_now() + EVICTION_SECONDS;

	if (link_send(KEEPER_LINK_FD, &(struct link_message){.type = LINK_EVICT}))
		while (has_evictable_workers() && clock_now() < deadline)
			nanosleep(&pause, NULL);
	limits.evictable_count = 0;
}

struct finding
limits_look(pid_t worker, bool has_survivors, unsigned family_members)
{
	bool has_copies = family_members > (worker ? 1 : 0);
	bool has_rivals = (limits.memory_kb && limits.rival_count > 0) || limits.survivor_count > 0;

	rest_ms = MIN(2 * rest_ms, LONGEST_REST_MS);
	if (worker && !has_rivals && is_still(worker) && !has_copies)
		return (struct finding){0};

	double began = clock_now();
	struct finding finding = look_once(worker, has_survivors, family_members, has_copies);

	if (worker && finding.breach == BREACH_MEMORY && !finding.by_family &&
	    limits.evictable_count > 0) {
		evict();
		began = clock_now();
		finding = look_once(worker, has_survivors, family_members, has_copies);
	}
	/* A rival may have done its growing after it was listed, and before it was weighed. */
	if (finding.breach == BREACH_MEMORY && has_rivals)
		finding = look_once(worker, has_survivors, family_members, has_copies);
	/* Our worker is judged again once the culprit has gone, even if it is still by then. */
	if (finding.culprit)
		last_cpu = (struct timespec){0};
	not_before = began + MIN(DUTY_CYCLE * (clock_now() - began), 2 * LONGEST_REST_MS / 1000.0);
	return finding;
}
