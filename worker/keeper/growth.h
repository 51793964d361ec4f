/*
 * How much a worker and its companions have grown since their session was last seen within its
 * memory. That decides which of them pays when it is not.
 */
#pragma once

#include "common/proctree.h"
#include "protocol/link.h"

struct tally {
	uint64_t processes, tasks, resident_kb, faults;
};

struct tally tally_of(const struct proctree *tree);

/* Makes this moment the one that growth is measured from. `own` is our worker's tally. */
void growth_restart(const struct proctree *all, const struct link_limits *limits, struct tally own);

uint64_t growth_own_kb(struct tally own);

/* The keeper of the rival that has outgrown our worker the most, or 0 if none has. */
pid_t growth_find_culprit(const struct proctree *all, const struct link_limits *limits,
                          struct tally own);
