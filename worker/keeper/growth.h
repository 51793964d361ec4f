/*
 * How much a worker and its peers have grown since their session was last within its memory limit.
 * When the session passes the limit, the one that has grown most is killed.
 */
#pragma once

#include "common/proctree.h"
#include "protocol/link.h"

struct totals {
	uint64_t processes, tasks, resident_kb, faults;
};

struct totals totals_of(struct proctree tree);

/* Measures growth from now on. `peers` has the totals for each of `limits->peers`. */
void growth_restart(const struct link_limits *limits, struct totals own,
                    const struct totals *peers);

uint64_t growth_own_kb(struct totals own);

/* Of the first `count` peers, the one that has outgrown this keeper's worker the most; or 0. */
pid_t growth_find_victim(const struct link_limits *limits, size_t count, struct totals own,
                         const struct totals *peers);
