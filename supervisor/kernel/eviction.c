/* Ends parked copies when memory runs short: see worker_set_evictable(). */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "supervisor/base/headroom.h"
#include "supervisor/kernel/worker_state.h"

/*
 * Checks are timed so that cells which fill memory this fast cannot use up the headroom between two
 * checks.
 */
#define FILL_KB_PER_SECOND (4.0 * MIB)
#define SHORTEST_INTERVAL_SECONDS 0.02
#define LONGEST_INTERVAL_SECONDS 10

#define FIRST_OOM_VICTIM "1000"

static LIST_HEAD(, worker) evictable;
static ev_timer ticker;

static void
on_tick(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	uint64_t kb = headroom_kb("");

	timer->repeat = fmin(fmax((double)kb / FILL_KB_PER_SECOND, SHORTEST_INTERVAL_SECONDS),
	                     LONGEST_INTERVAL_SECONDS);
	ev_timer_again(loop, timer);
	while (kb == 0 && !LIST_EMPTY(&evictable))
		LIST_FIRST(&evictable)->evict(LIST_FIRST(&evictable)->owner, SHORT_MACHINE);
}

void
eviction_make_room(struct worker_limits *limits)
{
	struct worker *worker;

	LIST_FOREACH (worker, &limits->workers, limits_entry)
		if (worker->evict)
			worker->evict(worker->owner, SHORT_SESSION);
}

static int
open_oom_score(const struct worker *worker)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/oom_score_adj", worker->pid);
	return open(path, O_RDWR | O_CLOEXEC);
}

/* Covers a shortage between two checks. Best effort, since some systems forbid the write. */
static void
raise_oom_score(struct worker *worker)
{
	char *before = worker->oom_score;
	int fd = open_oom_score(worker);
	ssize_t len = fd < 0 ? 0 : read(fd, before, sizeof(worker->oom_score) - 1);

	if (len <= 0 || write(fd, FIRST_OOM_VICTIM, strlen(FIRST_OOM_VICTIM)) < 0)
		len = 0;
	before[len] = '\0';
	fd_close(&fd);
}

/* A kernel that is copied from the worker inherits its score. */
static void
restore_oom_score(struct worker *worker)
{
	int fd = worker->oom_score[0] ? open_oom_score(worker) : -1;

	if (fd >= 0 && write(fd, worker->oom_score, strlen(worker->oom_score)) < 0)
		log_warning("cannot lower the OOM score of process %d again: %m", worker->pid);
	fd_close(&fd);
}

void
eviction_remove(struct worker *worker)
{
	if (!worker->evict)
		return;
	worker->evict = NULL;
	LIST_REMOVE(worker, evictable_entry);
	if (LIST_EMPTY(&evictable))
		ev_timer_stop(EV_DEFAULT, &ticker);
}

void
worker_set_evictable(struct worker *worker, worker_evictor *evict)
{
	if (worker->killed || worker->evict == evict)
		return;
	if (!evict) {
		eviction_remove(worker);
		restore_oom_score(worker);
		return;
	}
	worker->evict = evict;
	LIST_INSERT_HEAD(&evictable, worker, evictable_entry);
	raise_oom_score(worker);
	if (!ev_is_active(&ticker)) {
		ev_timer_init(&ticker, on_tick, SHORTEST_INTERVAL_SECONDS,
		              SHORTEST_INTERVAL_SECONDS);
		ev_timer_start(EV_DEFAULT, &ticker);
	}
}
