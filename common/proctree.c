#include "common/proctree.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"

/* Positions in /proc/PID/stat, as proc(5) numbers them. */
enum {
	STAT_PARENT = 4,
	STAT_GROUP = 5,
	STAT_FAULTS = 10,
	STAT_THREADS = 20,
	STAT_START = 22,
	STAT_RESIDENT = 24
};

bool
process_read(pid_t pid, struct process *process)
{
	char path[32], line[1024];
	long long fields[STAT_RESIDENT + 1];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len = fd < 0 ? -1 : read(fd, line, sizeof(line) - 1);

	fd_close(&fd);
	if (len <= 0)
		return false;
	line[len] = '\0';

	/* The name is in parentheses, and may hold some. */
	char *name = strchr(line, '('), *at = strrchr(line, ')');
	if (!name || !at || strlen(at) < 3)
		return false;
	*process = (struct process){.pid = pid, .state = at[2]};
	snprintf(process->name, sizeof(process->name), "%.*s", (int)(at - name - 1), name + 1);
	at += 3;
	for (int i = STAT_PARENT; i <= STAT_RESIDENT; i++)
		fields[i] = strtoll(at, &at, 10);
	process->parent = (pid_t)fields[STAT_PARENT];
	process->group = (pid_t)fields[STAT_GROUP];
	process->threads = (unsigned)fields[STAT_THREADS];
	process->faults = fields[STAT_FAULTS];
	process->start_time = fields[STAT_START];
	process->resident_kb = fields[STAT_RESIDENT] * (getpagesize() / KIB);
	return true;
}

bool
process_is_running(const struct process *process)
{
	struct process now;

	/* A process whose main thread has ended shows as a zombie too. */
	return process_read(process->pid, &now) && now.start_time == process->start_time &&
	       (now.state != 'Z' || now.threads > 1);
}

bool
process_signal(const struct process *process, int signal)
{
	int handle = (int)syscall(SYS_pidfd_open, process->pid, 0);
	struct process now;
	bool sent = false;

	/* Some containers refuse pidfds. There, the moment since the check has to be risked. */
	if (process_read(process->pid, &now) && now.start_time == process->start_time)
		sent = handle >= 0 ? syscall(SYS_pidfd_send_signal, handle, signal, NULL, 0) == 0
		                   : kill(process->pid, signal) == 0;
	fd_close(&handle);
	return sent;
}

static void
add(struct proctree *tree, const struct process *process)
{
	if ((tree->count & (tree->count - 1)) == 0)
		tree->items = xreallocarray(tree->items, 2 * tree->count + 1, sizeof(*process));
	tree->items[tree->count++] = *process;
}

static int
by_parent(const void *a, const void *b)
{
	return ((const struct process *)a)->parent - ((const struct process *)b)->parent;
}

bool
proctree_read_all(struct proctree *all)
{
	DIR *proc = opendir("/proc");
	struct process process;

	*all = (struct proctree){0};
	if (!proc)
		return false;
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && process_read(pid, &process))
			add(all, &process);
	}
	closedir(proc);
	if (all->count > 0)
		qsort(all->items, all->count, sizeof(process), by_parent);
	return true;
}

static void
add_children(const struct proctree *all, pid_t parent, const char *except, struct proctree *tree)
{
	size_t first = 0;

	for (size_t end = all->count; first < end;) {
		size_t middle = first + (end - first) / 2;

		if (all->items[middle].parent < parent)
			first = middle + 1;
		else
			end = middle;
	}
	for (size_t i = first; i < all->count && all->items[i].parent == parent; i++)
		if (!except || strcmp(all->items[i].name, except) != 0)
			add(tree, &all->items[i]);
}

void
proctree_select(const struct proctree *all, pid_t root, const char *except, struct proctree *tree)
{
	size_t first = tree->count;

	add_children(all, root, except, tree);
	/* A pid that was used again while we read could make a loop. */
	for (size_t i = first; i < tree->count && i - first < all->count; i++)
		add_children(all, tree->items[i].pid, except, tree);
}

bool
proctree_read(pid_t root, struct proctree *tree)
{
	struct proctree all;
	bool ok = proctree_read_all(&all);

	*tree = (struct proctree){0};
	proctree_select(&all, root, NULL, tree);
	proctree_free(&all);
	return ok;
}

void
proctree_free(struct proctree *tree)
{
	free(tree->items);
	*tree = (struct proctree){0};
}
