/* Time, in seconds. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <time.h>

/* The monotonic clock. */
double clock_now(void);

/* User and system time together. */
double clock_cpu(const struct rusage *usage);

bool clock_is_later(const struct timespec *one, const struct timespec *other);
bool clock_is_same(const struct timespec *one, const struct timespec *other);

/*
 * Whether a file system's clock is sure to have moved on from a file's time. `now` is from
 * CLOCK_REALTIME_COARSE.
 */
bool clock_has_ticked(const struct timespec *since, const struct timespec *now);

/* A token bucket, which starts full. Set it to zeros. */
struct allowance {
	double used, updated;
};

/* Takes a token, if there is one: up to `burst` at once, and then `per_second`. */
bool allowance_take(struct allowance *allowance, double burst, double per_second);
