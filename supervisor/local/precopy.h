/*
 * A precopy is the next cell's protective copy, made while the session is idle so that the cell
 * need not wait for a fork. This module chooses the moment. Only the kernel can tell whether a
 * precopy is still as good as a new copy: see JOB_REUSE.
 */
#pragma once

#include "supervisor/kernel/worker.h"

struct local_session;

struct precopy {
	bool is_wanted; /* once the session is idle, and its kernel has stopped running */
	struct worker *worker;
	ev_timer timer;
	unsigned polls;
	uint64_t kernel_cpu_ns;
	double ordered_at, cost_seconds; /* of the last precopy */
};

/* Call when an undo step has been added. */
void precopy_request(struct local_session *session);

/* Call whenever the session's state is set. After any other work, the precopy is made again. */
void precopy_follow_state(struct local_session *session);

/* Gives the caller the precopy, which may not be ready yet; or NULL. */
struct worker *precopy_take(struct local_session *session);
