#include "worker/keeper/descendants.h"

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

/* How long descendants_kill() waits for an exit before it looks again for new processes. */
static const struct timespec rescan_interval = {.tv_nsec = 20000000};

static void
list(struct proctree *tree, pid_t root, struct proctree_filter *filter)
{
	if (!proctree_add(tree, root, filter))
		fatal("cannot list the session's processes: %m");
}

void
descendants_list(struct proctree *tree, pid_t keeper)
{
	static struct proctree_filter own = {.name = KEEPER_NAME};
	struct proctree_filter other = {.name = KEEPER_NAME};

	list(tree, keeper, keeper == getpid() ? &own : &other);
	proctree_free(&other.cache);
}

void
descendants_list_with_copies(struct proctree *tree)
{
	static struct proctree_filter isolated = {.name = KEEPER_NAME, .only_inits = true};

	list(tree, getpid(), &isolated);
}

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
descendants_interrupt(pid_t worker, const struct link_interrupt *interrupt)
{
	struct proctree tree = {0};

	/* Listed first, so that what the cell's own handler goes on to start is left alone. */
	if (newest_pid() != worker) {
		if (!proctree_add(&tree, worker, NULL))
			log_warning("cannot list the cell's processes: %m");
		drop_spared(&tree, worker, interrupt);
	}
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

static void
signal_group(pid_t group, int signal)
{
	/* Group 1 would mean every process. */
	if (group > 1 && kill(-group, signal) < 0 && errno != ESRCH)
		log_warning("cannot signal process group %d: %m", group);
}

void
descendants_signal(pid_t process, int signal)
{
	struct process status;

	if (process_read(process, &status) && status.foreground != process)
		signal_group(status.foreground, signal);
	signal_group(process, signal);
}

/* PTRACE_TRACEME makes the keeper a child's tracer. Detaches, and passes on the child's signal. */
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
descendants_reap(pid_t worker, struct link_end *end)
{
	for (pid_t pid; (pid = reap_one(worker, WNOHANG, end)) > 0;)
		if (pid == worker)
			return true;
	return false;
}

bool
descendants_exist(void)
{
	struct proctree tree = {0};
	siginfo_t child;

	if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
		return false;
	descendants_list(&tree, getpid());

	bool found = tree.count > 0;

	proctree_free(&tree);
	return found;
}

/* Returns whether there were any to kill. */
static bool
kill_once(pid_t worker, bool spare_copies, struct link_cutoff cutoff, bool *has_survivors)
{
	struct proctree tree = {0};
	size_t spared = 0;

	/* As PID 1 this reaches our own namespace alone, and no fork can outrun it. */
	if (getpid() == 1 && !spare_copies)
		return kill(-1, SIGKILL) == 0;
	if (spare_copies)
		descendants_list(&tree, getpid());
	else
		descendants_list_with_copies(&tree);

	/* The spared processes are moved to the front. Parents come before their children. */
	for (size_t i = 0; i < tree.count; i++) {
		struct process process = tree.items[i];
		bool survives = spare_copies && process.pid != worker &&
		                link_cutoff_is_before(
		                    (struct link_cutoff){process.pid, process.start_time}, cutoff);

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
await_sigchld(void)
{
	sigset_t sigchld;

	sigemptyset(&sigchld);
	sigaddset(&sigchld, SIGCHLD);
	return sigtimedwait(&sigchld, NULL, &rescan_interval) == SIGCHLD;
}

bool
descendants_kill(pid_t worker, bool spare_copies, struct link_cutoff cutoff, struct link_end *end)
{
	/* The usual case, a worker alone, needs no search. Its group covers most fork bombs. */
	if (worker > 0 && kill(worker, SIGKILL) == 0 &&
	    (cutoff.pid || kill(-worker, SIGKILL) == 0 || errno == ESRCH))
		await_sigchld();
	for (;;) {
		bool has_survivors = false;
		pid_t pid;

		while ((pid = reap_one(worker, WNOHANG, end)) > 0)
			if (pid == worker)
				worker = 0;
		if (pid < 0 || (!kill_once(worker, spare_copies, cutoff, &has_survivors) &&
		                spare_copies && !worker))
			return has_survivors;
		await_sigchld();
	}
}
