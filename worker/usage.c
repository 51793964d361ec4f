#include "worker/usage.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/log.h"

struct sample {
	struct rusage self, children;
};

static int clear_refs = -1;
static struct sample before;

void
usage_init(int lowest_fd)
{
	int fd = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);

	fd_close(&clear_refs);
	/* Where Linux has no such file, a cell's peak is that of the session so far. */
	clear_refs = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, lowest_fd);
	fd_close(&fd);
}

static void
take(struct sample *sample)
{
	if (getrusage(RUSAGE_SELF, &sample->self) < 0 ||
	    getrusage(RUSAGE_CHILDREN, &sample->children) < 0)
		fatal("cannot measure usage: %m");
}

static double
cpu(const struct sample *sample)
{
	return clock_cpu(&sample->self) + clock_cpu(&sample->children);
}

void
usage_begin(void)
{
	/* "5" resets the peak resident size. A failure means that a cell closed the descriptor. */
	if (clear_refs >= 0 && write(clear_refs, "5", 1) < 0)
		clear_refs = -1;
	take(&before);
}

bool
usage_end(struct job_report *report)
{
	struct sample after;

	take(&after);
	report->total_cpu_s = cpu(&after);
	report->cpu_s = cpu(&after) - cpu(&before);
	report->peak_rss_kb = after.self.ru_maxrss;
	if (after.children.ru_maxrss > before.children.ru_maxrss)
		report->peak_rss_kb = MAX(after.self.ru_maxrss, after.children.ru_maxrss);
	return after.children.ru_minflt != before.children.ru_minflt;
}
