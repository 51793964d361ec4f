/*
 * JOB_COPY, whatever the language: a fork of the worker that becomes a worker itself, with its own
 * keeper, channel and output. Snapshots, forks and background runs are all copies. The parts are in
 * worker/copy/.
 */
#pragma once

#include "worker/jobs.h"

struct copy {
	bool is_copy;     /* false in the source, which then takes its next job */
	bool has_threads; /* the threads were copied, and are running */
	uint32_t flags;   /* of the JOB_COPY */
};

/*
 * Call from the main thread, like fork(2). If no other thread is to be copied, first calls
 * `before_fork`, which may be NULL; the caller then runs the interpreter's after-fork hooks.
 * `runs_when_idle` is true if an event loop or a signal handler may run users' code between jobs.
 *
 * A live copy repairs its interpreter's state, and then calls copies_ready(). A parked copy stays
 * in this function and runs no interpreter code; the function returns in each copy made from it.
 */
struct copy copies_make(const struct job *job, void (*before_fork)(void), bool runs_when_idle);

/*
 * True if the job was a JOB_COPY that the precopy has satisfied. copies_make() tries this too, but
 * a caller can so avoid preparing its interpreter.
 */
bool copies_reuse(const struct job *job);

void copies_ready(void);
