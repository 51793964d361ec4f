/*
 * Holds a worker, and all that it starts, to its session's limits by polling /proc: cgroups are
 * seldom delegated, an address-space limit is no memory limit, and root ignores RLIMIT_NPROC.
 *
 * A keeper reads only its own session's processes. The first keeper alone also checks the whole
 * family, on a schedule of its own, so the total cost is linear in the number of copies.
 */
#pragma once

#include "protocol/link.h"

struct limit_result {
	enum breach breach;
	bool by_family; /* the family as a whole is over its limits, and all of it must be killed */
	pid_t victim;   /* with no breach: a peer whose processes are to be killed instead */
	uint64_t resident_kb;
};

void limits_set(const struct link_limits *given);

/* For a keeper's child, which is to keep another worker. Nothing is checked until limits_set(). */
void limits_forget(void);

/* The time until the next check, as poll(2) takes it. It grows while nothing changes. */
int limits_interval_ms(void);

/* False for a while after each check, so that checking takes at most a twentieth of the time. */
bool limits_check_is_due(void);

/*
 * `worker` is 0 once the worker has ended. `family_members` is 0 unless this is the first keeper.
 * Before it reports a breach of memory, it has the supervisor end the evictable workers, and waits.
 */
struct limit_result limits_check(pid_t worker, bool has_survivors, unsigned family_members);

/* After a breach and the worker's end: whether the session fits only without these survivors. */
bool limits_exceeded_by_survivors(void);
