/* Bash's children, which are plain subshells with nothing of the worker; and `exec COMMAND`. */
#pragma once

#include <sys/types.h>

/* Once, in the template. */
void children_install(void);

/* Forks a child that bash knows nothing of. No signal reaches the parent until it has waited. */
pid_t children_fork_aside(void);

/* Returns its status, as $? would give it. */
int children_wait_aside(pid_t child);
