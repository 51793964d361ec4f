#include "common/proctree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/strlist.h"

/* Linux has at most 2^22 processes. A walk ends there, however fast they fork. */
#define MAX_PROCESSES (4 * MIB)
#define MAX_CHILDREN_BYTES (MAX_PROCESSES * sizeof("4194304"))

/* Positions in /proc/PID/stat, as proc(5) numbers them. */
enum {
	STAT_PARENT = 4,
	STAT_GROUP = 5,
	STAT_SESSION = 6,
	STAT_FOREGROUND = 8,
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
	process->session = (pid_t)fields[STAT_SESSION];
	process->foreground = (pid_t)fields[STAT_FOREGROUND];
	process->threads = (unsigned)fields[STAT_THREADS];
	process->faults = fields[STAT_FAULTS];
	process->start_time = fields[STAT_START];
	process->resident_kb = fields[STAT_RESIDENT] * (getpagesize() / KIB);
	return true;
}

/* Reads the process again. False if it has gone, or its pid now belongs to another process. */
static bool
reread(const struct process *process, struct process *now)
{
	return process_read(process->pid, now) && now->start_time == process->start_time;
}

bool
process_is_running(const struct process *process)
{
	struct process now;

	/* A process whose main thread has ended shows as a zombie too. */
	return reread(process, &now) && (now.state != 'Z' || now.threads > 1);
}

bool
process_signal(const struct process *process, int signal)
{
	int handle = (int)syscall(SYS_pidfd_open, process->pid, 0);
	struct process now;
	bool sent = false;

	/* Some containers refuse pidfds. There the pid could be reused after the check. */
	if (reread(process, &now))
		sent = handle >= 0 ? syscall(SYS_pidfd_send_signal, handle, signal, NULL, 0) == 0
		                   : kill(process->pid, signal) == 0;
	fd_close(&handle);
	return sent;
}

static void
add(struct proctree *tree, const struct process *process)
{
	tree->items = xgrow(tree->items, tree->count, sizeof(*process));
	tree->items[tree->count++] = *process;
}

/* The last number of the line NSpid is the process's id in its own namespace. */
static bool
is_init(pid_t pid)
{
	struct buf status = {0};
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);

	const char *line =
	    file_read(path, MIB, &status) ? strstr(buf_string(&status), "\nNSpid:") : NULL;
	bool found = line && starts_with(strchrnul(line + 1, '\n') - 2, "\t1\n");

	buf_free(&status);
	return found;
}

static bool
is_excluded(const struct process *process, const struct proctree_filter *filter)
{
	return filter && strcmp(process->name, filter->name) == 0 &&
	       (!filter->only_inits || is_init(process->pid));
}

static int
by_pid(const void *a, const void *b)
{
	return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

static int
by_parent(const void *a, const void *b)
{
	return ((const struct process *)a)->parent - ((const struct process *)b)->parent;
}

static void
sort(struct proctree *list, int (*compare)(const void *, const void *))
{
	if (list->count > 0)
		qsort(list->items, list->count, sizeof(*list->items), compare);
}

/* `list` is sorted by pid. */
static const struct process *
find(const struct proctree *list, const struct process *key)
{
	return list->count > 0 ? bsearch(key, list->items, list->count, sizeof(*key), by_pid)
	                       : NULL;
}

/* Whether errno only means that the process has exited, or that hidepid= now hides it. */
static bool
has_vanished(void)
{
	return errno == ENOENT || errno == ESRCH || errno == EACCES || errno == EPERM;
}

/* Appends one thread's children, in the order in which it got them. Sets only their pids. */
static bool
list_thread_children(pid_t pid, pid_t thread, struct proctree *children)
{
	struct buf text = {0};
	char path[64], *end;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", pid, thread);
	bool ok = file_read(path, MAX_CHILDREN_BYTES, &text) || has_vanished();

	for (const char *at = buf_string(&text); (pid = (pid_t)strtol(at, &end, 10)) > 0; at = end)
		add(children, &(struct process){.pid = pid});
	buf_free(&text);
	return ok;
}

/* The main thread comes last, because it inherits the children of a thread that exits meanwhile. */
static bool
list_children(const struct process *parent, struct proctree *children)
{
	char path[32];
	size_t unique = 0;
	bool ok = true;

	if (parent->threads <= 1)
		return list_thread_children(parent->pid, parent->pid, children);
	snprintf(path, sizeof(path), "/proc/%d/task", parent->pid);
	DIR *threads = opendir(path);
	if (!threads)
		return has_vanished();
	for (const struct dirent *entry; ok && (entry = readdir(threads));) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

		if (thread > 0 && thread != parent->pid)
			ok = list_thread_children(parent->pid, thread, children);
	}
	closedir(threads);
	ok = ok && list_thread_children(parent->pid, parent->pid, children);
	sort(children, by_pid);
	for (size_t i = 0; i < children->count; i++)
		if (unique == 0 || children->items[unique - 1].pid != children->items[i].pid)
			children->items[unique++] = children->items[i];
	children->count = unique;
	return ok;
}

/*
 * How many of the first `children` were there already when `cache` was filled, and so cannot have
 * reused a cached pid. New children are listed last, so checking the last cached one is enough.
 */
static size_t
count_old_children(const struct proctree *children, const struct proctree *cache)
{
	for (size_t count = children->count; count > 0; count--) {
		const struct process *cached = find(cache, &children->items[count - 1]);
		struct process now;

		if (cached && reread(cached, &now))
			return count;
	}
	return 0;
}

/* `cache` holds the children that were excluded last time, and is brought up to date. */
static bool
add_children(struct proctree *tree, struct process parent, const struct proctree_filter *filter,
             struct proctree *cache)
{
	struct proctree children = {0}, excluded = {0};
	bool ok = list_children(&parent, &children);
	size_t old_count = parent.threads == 1 ? count_old_children(&children, cache) : 0;

	for (size_t i = 0; i < children.count; i++) {
		const struct process *cached =
		    i < old_count ? find(cache, &children.items[i]) : NULL;
		struct process child;

		if (cached)
			add(&excluded, cached);
		else if (!process_read(children.items[i].pid, &child) || child.parent != parent.pid)
			continue;
		else if (!is_excluded(&child, filter))
			add(tree, &child);
		else if (child.session == child.pid)
			add(&excluded, &child);
	}
	sort(&excluded, by_pid);
	proctree_free(cache);
	*cache = excluded;
	proctree_free(&children);
	return ok;
}

static bool
walk(struct proctree *tree, pid_t root, struct proctree_filter *filter)
{
	struct proctree unused = {0};
	struct process process;
	size_t next = tree->count;

	errno = ESRCH;
	if (!process_read(root, &process))
		return has_vanished();

	bool ok = add_children(tree, process, filter, filter ? &filter->cache : &unused);

	for (; ok && next < tree->count && tree->count < MAX_PROCESSES; next++) {
		ok = add_children(tree, tree->items[next], filter, &unused);
		proctree_free(&unused);
	}
	return ok;
}

/* `all` is sorted by parent. */
static void
select_children(struct proctree *tree, const struct proctree *all, pid_t parent,
                const struct proctree_filter *filter)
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
		if (!is_excluded(&all->items[i], filter))
			add(tree, &all->items[i]);
}

bool
proctree_add_by_scan(struct proctree *tree, pid_t root, const struct proctree_filter *filter)
{
	DIR *proc = opendir("/proc");
	struct proctree all = {0};
	struct process process;
	size_t first = tree->count;

	if (!proc)
		return false;
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && process_read(pid, &process))
			add(&all, &process);
	}
	closedir(proc);
	sort(&all, by_parent);
	select_children(tree, &all, root, filter);
	/* A pid that was reused during the scan could make a cycle. */
	for (size_t i = first; i < tree->count && i - first < all.count; i++)
		select_children(tree, &all, tree->items[i].pid, filter);
	proctree_free(&all);
	return true;
}

bool
proctree_add(struct proctree *tree, pid_t root, struct proctree_filter *filter)
{
	static bool has_children_files;

	has_children_files = has_children_files || access("/proc/thread-self/children", R_OK) == 0;
	return has_children_files ? walk(tree, root, filter)
	                          : proctree_add_by_scan(tree, root, filter);
}

void
proctree_free(struct proctree *tree)
{
	free(tree->items);
	*tree = (struct proctree){0};
}
