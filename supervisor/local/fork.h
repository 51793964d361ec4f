/* The `fork` request, from a live kernel or a snapshot. */
#pragma once

#include "supervisor/local/copying.h"

/* Linux nests 32 user namespaces, and the supervisor may itself be in a few. */
#define MAX_FORK_DEPTH 24

/* A fork's folders, with a use of each, and its launch. */
struct fork_place {
	struct folder *folder, *workspace;
	struct launch launch;
};

task_starter fork_start;

/* The worker to copy. If there is none, answers the request and gives NULL. */
struct worker *fork_source(struct local_session *parent, struct request *request);

/* Those of the JOB_COPY. */
uint32_t fork_flags(const struct request *request);

/* For a copying's `made`: makes the session, which takes over the place, and answers the request.
 */
void fork_finish(struct copying *copying, struct worker *copy, struct fork_place *place);

/* Does nothing to a place that has been taken over. */
void fork_place_free(struct fork_place *place);

/* Call as any session ends. */
void fork_leave_lineage(struct local_session *session);

/* Whether the fork is still wanted, and there is room for it. If not, answers the request. */
bool fork_may_begin(struct request *request);
