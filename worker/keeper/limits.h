/*
 * Holds a worker, and all that it starts, to its session's limits, by looking: cgroups are seldom
 * delegated, an address-space limit is no memory limit, and root ignores RLIMIT_NPROC.
 */
#pragma once

#include "protocol/link.h"

struct finding {
	enum breach breach;
	bool by_family; /* they are over their limits together, and must all go */
	pid_t culprit;  /* with no breach: the keeper of a rival that is to pay instead */
	uint64_t resident_kb;
};

void limits_set(const struct link_limits *given);

/* How long to wait before the next look, as poll(2) takes it. It grows while nothing changes. */
int limits_rest_ms(void);

/* Whether a look is affordable now. Looking takes at most a twentieth of the time. */
bool limits_may_look(void);

/*
 * `worker` is 0 once that has ended. `family_members` is 0 unless this is the first keeper. Before
 * it finds a breach of memory, it has the supervisor end the evictable workers, and waits for that.
 */
struct finding limits_look(pid_t worker, bool has_survivors, unsigned family_members);

/* After a breach and the worker's end: whether the session has room only without our survivors. */
bool limits_are_broken_by_survivors(void);
