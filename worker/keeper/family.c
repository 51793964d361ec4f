#include "worker/keeper/family.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/proctree.h"

/* How long a sweep waits for a death before it looks again for processes that were just born. */
static const struct timespec sweep_patience = {.tv_nsec = 20000000};

static bool
is_spared(const struct link_interrupt *interrupt, pid_t pid)
{
	for (size_t i = 0; i < MIN(interrupt->spared_count, COUNT_OF(interrupt->spared)); i++)
		if (interrupt->spared[i] == pid)
			return true;
	return false;
}

/* Leaves in the tree only what this cell started. Parents come before their children. */
static void
drop_spared(struct proctree *tree, pid_t worker, const struct link_interrupt *interrupt)
{
	size_t kept = 0;

	for (size_t i = 0; i < tree->count; i++) {
		struct process process = tree->items[i];
		bool keep = process.parent == worker && !is_spared(interrupt, process.pid);

		for (size_t j = 0; j < kept && !keep; j++)
			keep = tree->items[j].pid == process.parent;
		if (keep)
			tree->items[kept++] = process;
	}
	tree->count = kept;
}

/* The pid that was last given out in our namespace, or -1. */
static pid_t
newest_pid(void)
{
	char line[128];
	int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
	ssize_t len = fd < 0 ? 0 : read(fd, line, sizeof(line) - 1);

	fd_close(&fd);
	line[MAX(len, 0)] = '\0';
	return strrchr(line, ' ') ? (pid_t)strtol(strrchr(line, ' '), NULL, 10) : -1;
}

void
family_interrupt(pid_t worker, const struct link_interrupt *interrupt)
{
	struct proctree tree = {0};

	/* Listed first, so that what the cell's own handler goes on to start is left alone. */
	if (newest_pid() != worker && proctree_read(worker, &tree))
		drop_spared(&tree, worker, interrupt);
	pid_t foreground = getpgid(worker);

	/* The worker first: it must not see its child's death, and carry on. */
	if (sigqueue(worker, SIGINT, (union sigval){.sival_int = (int)interrupt->job}) < 0 ||
	    kill(worker, SIGCONT) < 0)
		log_warning("cannot interrupt the kernel: %m");
	for (size_t i = 0; i < tree.count; i++)
		if (tree.items[i].group == foreground)
			process_signal(&tree.items[i], SIGINT);
	proctree_free(&tree);
}

/* A child can make us its tracer, with PTRACE_TRACEME. This lets it go on, with its signal. */
static void
stop_tracing(pid_t pid, int status)
{
	long signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);

	if (ptrace(PTRACE_DETACH, pid, NULL, signal) < 0 && errno != ESRCH)
		log_warning("cannot stop tracing process %d: %m", pid);
}

/* Returns as wait4(2) does, but only for a child that has ended. */
static pid_t
reap_one(pid_t worker, int flags, struct link_end *end)
{
	struct rusage usage;
	int status;
	pid_t pid;

	while ((pid = TEMP_FAILURE_RETRY(wait4(-1, &status, flags | __WALL, &usage))) > 0 &&
	       WIFSTOPPED(status))
		stop_tracing(pid, status);
	if (pid > 0 && pid == worker)
		*end = (struct link_end){.wait_status = status,
		                         .total_cpu_s = clock_cpu(&usage),
		                         .peak_rss_kb = usage.ru_maxrss};
	return pid;
}

bool
family_reap(pid_t worker, struct link_end *end)
{
	for (pid_t pid; (pid = reap_one(worker, WNOHANG, end)) > 0;)
		if (pid == worker)
			return true;
	return false;
}

static struct proctree
list_descendants(bool but_copies)
{
	struct proctree all, tree = {0};

	if (!proctree_read_all(&all))
		fatal("cannot list the session's processes: %m");
	proctree_select(&all, getpid(), but_copies ? KEEPER_NAME : NULL, &tree);
	proctree_free(&all);
	return tree;
}

bool
family_has_survivors(void)
{
	siginfo_t child;

	if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
		return false;

	struct proctree tree = list_descendants(true);
	bool found = tree.count > 0;

	proctree_free(&tree);
	return found;
}

/* Returns whether there were any to kill. */
static bool
kill_descendants(pid_t worker, bool spare_copies, struct link_mark mark, bool *has_survivors)
{
	size_t spared = 0;

	/* As PID 1 this reaches our own namespace alone, and no fork can outrun it. */
	if (getpid() == 1 && !spare_copies)
		return kill(-1, SIGKILL) == 0;

	struct proctree tree = list_descendants(spare_copies);

	/* The survivors gather at the front. Parents come before their children. */
	for (size_t i = 0; i < tree.count; i++) {
		struct process process = tree.items[i];
		bool survives =
		    spare_copies && process.pid != worker &&
		    link_mark_is_before((struct link_mark){process.pid, process.start_time}, mark);

		for (size_t j = 0; j < spared && !survives; j++)
			survives = tree.items[j].pid == process.parent;
		if (survives)
			tree.items[spared++] = process;
		else
			process_signal(&process, SIGKILL);
	}

	bool found = tree.count > spared;
	*has_survivors = spared > 0;
	proctree_free(&tree);
	return found;
}

static bool
await_death(void)
{
	sigset_t deaths;

	sigemptyset(&deaths);
	sigaddset(&deaths, SIGCHLD);
	return sigtimedwait(&deaths, NULL, &sweep_patience) == SIGCHLD;
}

bool
family_sweep(pid_t worker, bool spare_copies, struct link_mark mark, struct link_end *end)
{
	/* The usual case, a worker alone, needs no search. Its group takes in most fork bombs. */
	if (worker > 0 && kill(worker, SIGKILL) == 0 &&
	    (mark.pid || kill(-worker, SIGKILL) == 0 || errno == ESRCH))
		await_death();
	for (;;) {
		bool has_survivors = false;
		pid_t pid;

		while ((pid = reap_one(worker, WNOHANG, end)) > 0)
			if (pid == worker)
				worker = 0;
		if (pid < 0 || (!kill_descendants(worker, spare_copies, mark, &has_survivors) &&
		                spare_copies && !worker))
			return has_survivors;
		await_death();
	}
}
