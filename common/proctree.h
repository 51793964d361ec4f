/* Process trees, read from /proc. What is read may be out of date at once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process {
	pid_t pid;
	pid_t parent;
	pid_t group;
	char state; /* as in ps(1) */
	char name[16];
	unsigned threads;
	uint64_t resident_kb, faults;
	uint64_t start_time; /* with the pid, this names one process for good */
};

struct proctree {
	struct process *items;
	size_t count;
};

/* False if there is no such process. */
bool process_read(pid_t pid, struct process *process);

/* Whether the process that was read has not ended, and has not left its pid to another. */
bool process_is_running(const struct process *process);

/* Signals the process that was read, and never another that has its pid by now. */
bool process_signal(const struct process *process, int signal);

/* Lists the descendants of `root`, parents before their children. False if /proc is unreadable. */
bool proctree_read(pid_t root, struct proctree *tree);

/*
 * The same in two steps, for several roots. proctree_select() appends to `tree`. Unless `except`
 * is NULL, it leaves out the processes of that name, and theirs.
 */
bool proctree_read_all(struct proctree *all);
void proctree_select(const struct proctree *all, pid_t root, const char *except,
                     struct proctree *tree);

void proctree_free(struct proctree *tree);
