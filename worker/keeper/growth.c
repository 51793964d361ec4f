#include "worker/keeper/growth.h"

#include <unistd.h>

static struct tally own_start;
static size_t start_count;
static struct {
	pid_t keeper;
	struct tally tally;
} starts[LINK_MAX_COMPANIONS];

struct tally
tally_of(const struct proctree *tree)
{
	struct tally tally = {.processes = tree->count};

	for (size_t i = 0; i < tree->count; i++) {
		tally.tasks += tree->items[i].threads;
		tally.resident_kb += tree->items[i].resident_kb;
		tally.faults += tree->items[i].faults;
	}
	return tally;
}

static struct tally
tally_under(const struct proctree *all, pid_t keeper)
{
	struct proctree tree = {0};

	proctree_select(all, keeper, KEEPER_NAME, &tree);
	struct tally tally = tally_of(&tree);

	proctree_free(&tree);
	return tally;
}

void
growth_restart(const struct proctree *all, const struct link_limits *limits, struct tally own)
{
	own_start = own;
	start_count = limits->companion_count;
	for (size_t i = 0; i < start_count; i++) {
		starts[i].keeper = limits->companions[i];
		starts[i].tally = tally_under(all, limits->companions[i]);
	}
}

static const struct tally *
start_of(pid_t keeper)
{
	for (size_t i = 0; i < start_count; i++)
		if (starts[i].keeper == keeper)
			return &starts[i].tally;
	return NULL;
}

static uint64_t
rise(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

/* Writing to a page that is shared with a copy takes memory too, and shows only as a fault. */
static uint64_t
growth_kb(struct tally from, struct tally to)
{
	return MAX(rise(from.resident_kb, to.resident_kb),
	           rise(from.faults, to.faults) * (getpagesize() / KIB));
}

uint64_t
growth_own_kb(struct tally own)
{
	return growth_kb(own_start, own);
}

static uint64_t
lead_kb(const struct tally *start, struct tally rival, struct tally own)
{
	if (start)
		return rise(growth_own_kb(own), growth_kb(*start, rival));
	/* A new run began as large as the kernel was then, and with no faults. */
	return rise(MIN(growth_own_kb(own), rise(rival.resident_kb, own.resident_kb)),
	            growth_kb((struct tally){.resident_kb = own.resident_kb}, rival));
}

pid_t
growth_find_culprit(const struct proctree *all, const struct link_limits *limits, struct tally own)
{
	uint64_t greatest = 0;
	pid_t culprit = 0;

	for (size_t i = 0; i < limits->rival_count; i++) {
		pid_t keeper = limits->companions[i];
		const struct tally *start = start_of(keeper);

		/* Only the kernel can tell how a rival that it has not seen before began. */
		if (!start && limits->is_background_run)
			continue;
		uint64_t lead = lead_kb(start, tally_under(all, keeper), own);

		if (lead > greatest) {
			greatest = lead;
			culprit = keeper;
		}
	}
	return culprit;
}
