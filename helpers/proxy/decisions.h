/* Whether a host may be reached: the rules, and the supervisor's answers. */
#pragma once

#include <sys/queue.h>

#include "helpers/proxy/problem.h"
#include "protocol/json.h"

struct verdict {
	bool allows;
	struct problem problem;   /* of a no */
	struct strlist addresses; /* allowed although not public */
};

struct decision_waiter {
	void (*decided)(struct decision_waiter *waiter, const struct verdict *verdict);
	LIST_ENTRY(decision_waiter) entry;
	bool is_waiting;
};

/*
 * Gives the verdict if it is known, until the next call. Otherwise gives NULL, and `decided` is
 * called from the loop.
 */
const struct verdict *decisions_request(const struct endpoint *target,
                                        struct decision_waiter *waiter);
void decisions_withdraw(struct decision_waiter *waiter);

/* Takes a `decide`. False if nothing was asked with its id. */
bool decisions_answer(const struct json *answer);
void decisions_forget(void);
