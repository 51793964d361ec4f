/* Work that may block, done in a fork of the supervisor so that the loop never waits for it. */
#pragma once

#include "protocol/errors.h"

struct forked_job_result {
	enum error_code code;
	struct buf text; /* with a code, its message */
	int fd;          /* or -1. It is closed after `done`, unless that sets it to -1. */
};

typedef void forked_job_function(void *context, struct forked_job_result *result);

/*
 * `work` runs in the child, on a copy of all that the supervisor has but its descriptors, and
 * fills in the result. `done` gets that, from the loop, even if the child could not start or died.
 */
struct forked_job *forked_job_start(forked_job_function *work, forked_job_function *done,
                                    void *context);

/* Kills it. `done` is still called. */
void forked_job_cancel(struct forked_job *forked_job);

size_t forked_jobs_count(void);
