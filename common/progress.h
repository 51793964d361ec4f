/*
 * Tells a process that is slow from a process that has stalled. Work of any size uses the CPU now
 * and then, so a process has stalled when its CPU clock has stood still for PROGRESS_SECONDS. A
 * process that waits for a disk has PROGRESS_DISK_SECONDS, since one fsync() can take long.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

#define PROGRESS_SECONDS 20
#define PROGRESS_DISK_SECONDS 60

/* Starts as all zeros. */
struct progress {
	pid_t pid;
	struct timespec cpu;
	unsigned idle_seconds;
};

/*
 * To be called once a second. Calls are counted, and not the time, so that a pause of the whole
 * machine does not count as a stall. Returns for how many seconds the process has counted as
 * stalled, or 0. Another `pid` starts the count again, and a process that cannot be seen makes no
 * progress.
 */
unsigned progress_sample(struct progress *progress, pid_t pid);
