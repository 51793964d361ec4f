#include "worker/keeper/growth.h"

#include <unistd.h>

static struct totals own_start;
static size_t start_count;
static struct {
	pid_t keeper;
	struct totals totals;
} starts[LINK_MAX_PEERS];

struct totals
totals_of(struct proctree tree)
{
	struct totals totals = {.processes = tree.count};

	for (size_t i = 0; i < tree.count; i++) {
		totals.tasks += tree.items[i].threads;
		totals.resident_kb += tree.items[i].resident_kb;
		totals.faults += tree.items[i].faults;
	}
	return totals;
}

void
growth_restart(const struct link_limits *limits, struct totals own, const struct totals *peers)
{
	own_start = own;
	start_count = limits->peer_count;
	for (size_t i = 0; i < start_count; i++) {
		starts[i].keeper = limits->peers[i];
		starts[i].totals = peers[i];
	}
}

static const struct totals *
start_of(pid_t keeper)
{
	for (size_t i = 0; i < start_count; i++)
		if (starts[i].keeper == keeper)
			return &starts[i].totals;
	return NULL;
}

static uint64_t
rise(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

/* Writing to a page that is shared with a copy takes memory too, and shows only as a fault. */
static uint64_t
growth_kb(struct totals from, struct totals to)
{
	return MAX(rise(from.resident_kb, to.resident_kb),
	           rise(from.faults, to.faults) * (getpagesize() / KIB));
}

uint64_t
growth_own_kb(struct totals own)
{
	return growth_kb(own_start, own);
}

static uint64_t
lead_kb(const struct totals *start, struct totals peer, struct totals own)
{
	if (start)
		return rise(growth_own_kb(own), growth_kb(*start, peer));
	/* A new run began as large as the kernel was then, and with no faults. */
	return rise(MIN(growth_own_kb(own), rise(peer.resident_kb, own.resident_kb)),
	            growth_kb((struct totals){.resident_kb = own.resident_kb}, peer));
}

pid_t
growth_find_victim(const struct link_limits *limits, size_t count, struct totals own,
                   const struct totals *peers)
{
	uint64_t greatest = 0;
	pid_t victim = 0;

	for (size_t i = 0; i < count; i++) {
		pid_t keeper = limits->peers[i];
		const struct totals *start = start_of(keeper);

		/* Only the kernel's keeper knows how large a new peer was at its start. */
		if (!start && limits->is_background_run)
			continue;
		uint64_t lead = lead_kb(start, peers[i], own);

		if (lead > greatest) {
			greatest = lead;
			victim = keeper;
		}
	}
	return victim;
}
