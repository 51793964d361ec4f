#include "common/progress.h"

#include "common/clock.h"
#include "common/proctree.h"

static bool
waits_for_disk(pid_t pid)
{
	struct process process;

	return process_read(pid, &process) && process.state == 'D';
}

unsigned
progress_sample(struct progress *progress, pid_t pid)
{
	struct timespec cpu = {0};
	clockid_t clock;

	if (pid <= 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &cpu) < 0)
		cpu = (struct timespec){0};
	if (pid != progress->pid || clock_is_later(&cpu, &progress->cpu))
		*progress = (struct progress){.pid = pid, .cpu = cpu};
	else
		progress->idle_seconds++;
	if (progress->idle_seconds < PROGRESS_SECONDS)
		return 0;
	unsigned limit = waits_for_disk(pid) ? PROGRESS_DISK_SECONDS : PROGRESS_SECONDS;

	return progress->idle_seconds < limit ? 0 : progress->idle_seconds - limit + 1;
}
