/* Process trees, read from /proc. A result may be out of date as soon as it is read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process {
	pid_t pid;
	pid_t parent;
	pid_t group;
	pid_t session;
	pid_t foreground; /* the foreground group of its terminal; 0 or less if there is none */
	char state;       /* as in ps(1) */
	char name[16];
	unsigned threads;
	uint64_t resident_kb, faults;
	uint64_t start_time; /* with the pid, identifies the process even if the pid is reused */
};

struct proctree {
	struct process *items;
	size_t count;
};

/* False if there is no such process. */
bool process_read(pid_t pid, struct process *process);

/* False if the process has exited, or its pid has been reused. */
bool process_is_running(const struct process *process);

/* Signals the process, unless its pid has been reused. */
bool process_signal(const struct process *process, int signal);

/*
 * Leaves out the processes called `name`, and their descendants. Reuse a filter for one root only:
 * it remembers the root's excluded children that lead a session, and does not read them again.
 * Set `name`, and pass `cache` to proctree_free() at the end.
 */
struct proctree_filter {
	const char *name;
	bool only_inits; /* of those, only the first processes of PID namespaces are left out */
	struct proctree cache;
};

/*
 * Appends the descendants of `root`, parents before their children, and reads no other process.
 * `filter` may be NULL. False, with errno, if /proc cannot be read.
 */
bool proctree_add(struct proctree *tree, pid_t root, struct proctree_filter *filter);

/* What proctree_add() does on a Linux without CONFIG_PROC_CHILDREN: it reads every process. */
bool proctree_add_by_scan(struct proctree *tree, pid_t root, const struct proctree_filter *filter);

void proctree_free(struct proctree *tree);
