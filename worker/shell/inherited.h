/*
 * After a takeover, the jobs that bash started earlier are not its children, and waitpid() would
 * deny that they exist. This reports the end of each to bash, so that `jobs`, `wait` and `kill %1`
 * work.
 */
#pragma once

/* Once, in the template. */
void inherited_install(void);

/* In a new copy that takes its source's place. */
void inherited_adopt(void);

/* In any other new worker: the jobs are another's, so bash forgets them. */
void inherited_forget(void);

/* Before a cell: no SIGCHLD tells bash of those that have ended. */
void inherited_refresh(void);
