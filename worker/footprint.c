#include "worker/footprint.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"

/*
 * Walking the page tables takes as long as a fork, so a kernel that has hardly run is estimated
 * from its page faults. A huge page counts as one fault, but few can be filled in this time.
 */
#define BRIEF_CPU_SECONDS 0.005

/* The estimate is also used when the faults account for no more than this. */
#define LITTLE_KB (8 * KIB)

struct activity {
	pid_t pid;
	double cpu_s;
	uint64_t faults;
};

static bool has_step;
static uint64_t step_kb, released_kb; /* the step's anonymous memory; how much is released */

/* At the last copy of any kind. */
static struct activity last;
static uint64_t last_kb;

static uint64_t
excess(uint64_t amount, uint64_t over)
{
	return amount > over ? amount - over : 0;
}

static uint64_t
pages_kb(uint64_t pages)
{
	return pages * (getpagesize() / KIB);
}

static struct activity
read_activity(void)
{
	struct rusage usage;

	if (getrusage(RUSAGE_SELF, &usage) < 0)
		fatal("cannot measure usage: %m");
	return (struct activity){getpid(), clock_cpu(&usage), usage.ru_minflt + usage.ru_majflt};
}

/* 0 if it cannot be read. */
static uint64_t
read_anonymous_kb(void)
{
	enum {
		SIZE,
		RESIDENT,
		FILE_BACKED,
		FIELDS
	};
	uint64_t pages[FIELDS] = {0};
	struct buf text = {0};
	char *at = file_read("/proc/self/statm", KIB, &text) ? (char *)buf_string(&text) : NULL;

	for (size_t i = 0; at && i < FIELDS; i++)
		pages[i] = strtoull(at, &at, 10);
	buf_free(&text);
	return pages_kb(excess(pages[RESIDENT], pages[FILE_BACKED]));
}

/* Anonymous pages are dirty, unlike those of libraries. False where there is no such file. */
static bool
read_shared_kb(uint64_t *kb)
{
	return file_read_number("/proc/self/smaps_rollup", "\nShared_Dirty:", kb);
}

/* Whether a huge page may have been faulted in since the last call. The count is machine-wide. */
static bool
may_have_new_huge_pages(void)
{
	static uint64_t count;
	uint64_t before = count;

	return !file_read_number("/proc/vmstat", "\nthp_fault_alloc ", &count) || count != before;
}

static void
update_released(uint64_t now_kb)
{
	struct activity now = read_activity();
	uint64_t shared_kb;

	/* A copy's counters start at zero. */
	if (now.pid != last.pid)
		last = (struct activity){0};
	/* A fault adds a page or replaces one. */
	uint64_t most_kb = excess(last_kb + pages_kb(excess(now.faults, last.faults)), now_kb);

	if (now.cpu_s - last.cpu_s > BRIEF_CPU_SECONDS &&
	    (may_have_new_huge_pages() || most_kb > LITTLE_KB) && read_shared_kb(&shared_kb))
		released_kb = MAX(released_kb, excess(step_kb, MIN(shared_kb, now_kb)));
	else
		released_kb += most_kb;
}

void
footprint_measure(uint32_t flags, struct ready_report *report)
{
	if (!has_step && !(flags & JOB_MEASURE))
		return;
	uint64_t now_kb = read_anonymous_kb();

	if (has_step)
		update_released(now_kb);
	last = read_activity();
	last_kb = now_kb;
	if (!(flags & JOB_MEASURE))
		return;
	report->anonymous_kb = now_kb;
	report->released_kb = MIN(released_kb, step_kb);
	if (!(flags & JOB_AHEAD))
		footprint_begin_step(flags);
}

void
footprint_begin_step(uint32_t flags)
{
	if (!(flags & JOB_MEASURE))
		return;
	has_step = true;
	step_kb = last_kb;
	released_kb = 0;
}
