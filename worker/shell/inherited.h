/*
 * After a takeover, the jobs that bash started earlier are not its children, and waitpid() would
 * deny that they exist. This module reports each job's end to bash, so that `jobs`, `wait` and
 * `kill %1` work.
 */
#pragma once

/* Once, in the template. */
void inherited_install(void);

/* In a new copy that takes its source's place. */
void inherited_adopt(void);

/* In any other new worker: the jobs belong to another kernel, so bash forgets them. */
void inherited_forget(void);

/* Call before a cell, since no SIGCHLD tells bash that an inherited job has ended. */
void inherited_refresh(void);
