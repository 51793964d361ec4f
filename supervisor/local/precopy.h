/*
 * A precopy is the next cell's protective copy, made while the session is idle so that the cell
 * need not wait for a fork. A precopy is used only if the kernel has run nothing since, and has
 * nothing that another process could have changed. A session makes at most one for each undo step.
 */
#pragma once

#include "supervisor/kernel/worker.h"

struct local_session;

struct precopy {
	enum {
		PRECOPY_NONE,
		PRECOPY_WANTED,   /* once the session is idle, and its kernel has stopped running */
		PRECOPY_ORDERED,  /* from here on there is a `worker` */
		PRECOPY_SETTLING, /* the kernel is going back to sleep after the fork */
		PRECOPY_PARKED,
	} stage;
	struct worker *worker;
	ev_timer timer;
	unsigned polls;
	uint64_t kernel_cpu_ns;
};

/* Call when an undo step has been added. */
void precopy_request(struct local_session *session);

/* Call whenever the session's state is set. Leaving LOCAL_IDLE discards the precopy. */
void precopy_follow_state(struct local_session *session);

/* Gives the caller a precopy that can protect the next cell, or NULL. It may not be ready yet. */
struct worker *precopy_take(struct local_session *session);
