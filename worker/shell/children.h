/*
 * Makes bash's children plain subshells, with none of the worker's hooks, and handles `exec
 * COMMAND`.
 */
#pragma once

#include <sys/types.h>

/* Once, in the template. */
void children_install(void);

/* Forks a child that bash does not track. The parent's signals are blocked until it has waited. */
pid_t children_fork_untracked(void);

/* Returns the child's status, as $? would give it. */
int children_wait_untracked(pid_t child);
