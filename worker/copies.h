/*
 * JOB_COPY, whatever the language: a fork of the worker that becomes a worker itself, with its own
 * keeper, channel and output. Snapshots, forks and background runs are all made of this. The parts
 * are in worker/copy/.
 */
#pragma once

#include "worker/jobs.h"

struct copy {
	bool is_copy;     /* false in the source, which then takes its next job */
	bool has_threads; /* they were copied, and are running by now */
	uint32_t flags;   /* of the job that made it */
};

/*
 * Call it as you would fork(2), from the main thread. If no other thread is to be copied, it first
 * calls `before_fork`, which may be NULL; the caller then does what is due after a fork.
 *
 * A copy puts its interpreter right, and then calls copies_ready(). A parked one stays in here,
 * running none of the interpreter's code, and the function returns in each copy that is later made
 * of it.
 */
struct copy copies_make(const struct job *job, void (*before_fork)(void));

void copies_ready(void);
