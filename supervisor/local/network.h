/*
 * Connects a sandbox's proxy with the sessions in that sandbox (members.h). A connection
 * cannot be traced to one of them, so it is judged by the most that any has seen, and
 * all their running cells and processes hear of its refusal, or wait for its approval.
 */
#pragma once

#include "supervisor/net/request.h"
#include "supervisor/sandbox/proxy.h"

/* Hosts of one sandbox that may wait for a person at once. */
#define MAX_PENDING_HOSTS 16

struct local_session;
struct run;
struct worker;

/* All zeros, at first. */
struct run_network {
	struct strlist guards; /* see network_guards.h */
	bool is_paused;        /* its clock, for an approval */
	struct proxy_wait wait;
};

/* Call before a worker runs a cell or a process: a person's no holds until then. */
void network_forget_denials(const struct worker *worker);

/* Call once a run has its worker, and its clock runs. */
void network_begin_run(struct run *run);

/*
 * Gives a run that is ending its last guards. If that returns true, some may still be on their way,
 * and `done` is called from the loop.
 */
bool network_end_run(struct run *run, void (*done)(struct proxy_wait *wait));

/* Sends a `pending_approval` frame for each host that the run may be waiting for. */
void network_announce(const struct run *run, struct request *listener);

/* The session's taint or the grants have changed, so its connections are judged again. */
void network_reconsider(struct local_session *session);
