/* Work that may block or take long, done in a fork of the supervisor so that the loop never waits.
 */
#pragma once

#include "protocol/errors.h"

struct forked_job_result {
	enum error_code code;
	struct buf text; /* with a code, the message */
	int fd;          /* or -1. It is closed after `done`, unless `done` sets it to -1. */
	/* The work gave no result. `code` is then ERROR_LIMIT, and `text` names the cause. */
	bool is_unfinished;
};

typedef void forked_job_function(void *context, struct forked_job_result *result);

/*
 * `work` runs in the child, on a copy of the supervisor's memory but without its descriptors, and
 * fills in the result. `done` gets the result exactly once, from the loop, even if the child could
 * not start, died or was killed. A child that stalls is killed: see subprocess.h.
 */
struct forked_job *forked_job_start(forked_job_function *work, forked_job_function *done,
                                    void *context);

/* Also limits the job's whole time, counted from now: for work that must be quick, or may loop. */
void forked_job_set_deadline(struct forked_job *job, double seconds);

/* Kills the child. `done` is still called. */
void forked_job_cancel(struct forked_job *job);

size_t forked_jobs_count(void);
