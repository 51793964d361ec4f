/* Work that may block, done in a fork of the supervisor so that the loop never waits for it. */
#pragma once

#include "protocol/errors.h"

struct chore_result {
	enum error_code code;
	struct buf text; /* with a code, its message */
	int fd;          /* or -1. It is closed after `done`, unless that sets it to -1. */
};

typedef void chore_function(void *context, struct chore_result *result);

/*
 * `work` runs in the child, on a copy of all that the supervisor has but its descriptors, and
 * fills in the result. `done` gets that, from the loop, even if the child could not start or died.
 */
struct chore *chore_start(chore_function *work, chore_function *done, void *context);

/* Kills it. `done` is still called. */
void chore_cancel(struct chore *chore);

size_t chores_count(void);
