/*
 * JOB_COPY, whatever the language: a fork of the worker that becomes a worker itself, with its own
 * keeper, channel and output. Snapshots, forks and background runs are all made of this.
 */
#pragma once

#include "worker/jobs.h"

struct copy {
	bool is_copy;   /* false in the source, which then takes its next job */
	uint32_t flags; /* of the job that made it */
};

/*
 * Call it as you would fork(2). `threads` are the user's own, other than the caller. A copy puts
 * its interpreter right, and then calls jobs_ready(). A parked one stays in here, running none of
 * the interpreter's code, and the function returns in each copy that is later made of it.
 */
struct copy copies_make(const struct job *job, unsigned threads);
