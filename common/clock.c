#include "common/clock.h"

#include <time.h>

#include "common/log.h"

double
clock_now(void)
{
	struct timespec now;

	if (clock_gettime(CLOCK_MONOTONIC, &now) < 0)
		fatal("cannot read the clock: %m");
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double
clock_cpu(const struct rusage *usage)
{
	return (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
	       (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1e6;
}

bool
clock_is_later(const struct timespec *one, const struct timespec *other)
{
	return one->tv_sec > other->tv_sec ||
	       (one->tv_sec == other->tv_sec && one->tv_nsec > other->tv_nsec);
}

bool
clock_is_same(const struct timespec *one, const struct timespec *other)
{
	return one->tv_sec == other->tv_sec && one->tv_nsec == other->tv_nsec;
}

/* The coarsest steps of file systems' clocks: those that have fractions, and those that do not. */
#define FINE_TICK 0.01
#define COARSE_TICK 2.0

bool
clock_has_ticked(const struct timespec *since, const struct timespec *now)
{
	double age =
	    difftime(now->tv_sec, since->tv_sec) + (double)(now->tv_nsec - since->tv_nsec) / 1e9;

	return age > (since->tv_nsec ? FINE_TICK : COARSE_TICK);
}

bool
allowance_take(struct allowance *allowance, double burst, double per_second)
{
	double now = clock_now(), used = allowance->used - (now - allowance->updated) * per_second;

	*allowance = (struct allowance){used > 0 ? used : 0, now};
	if (allowance->used + 1 > burst)
		return false;
	allowance->used++;
	return true;
}
