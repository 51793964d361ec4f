/* Calls that wait for a person. One approval covers one call. */
#pragma once

#include "supervisor/base/deadline.h"
#include "supervisor/net/request.h"

#define MAX_APPROVALS 4096

/* All zeros is one that is not pending. The caller sets the texts, which must outlast it. */
struct approval {
	const char *session, *tool, *target;
	const char *destination; /* if that is not the target; or NULL */

	/* With ERROR_NONE if it was approved. Called once, from the loop. */
	void (*settled)(struct approval *approval, enum error_code code, const char *message);

	int64_t number;
	bool is_pending;
	TAILQ_ENTRY(approval) entry;
	struct deadline expiry;
};

/* Tells `listener`, which may be NULL. Gives NULL, or else why nobody can be asked. */
const char *approval_open(struct approval *approval, struct request *listener);
void approval_withdraw(struct approval *approval);

/* For --stdio: only this client can approve, so when its input ends, nobody can. */
void approvals_rest_on(struct connection *owner);

/* These answer their requests. */
void approvals_list(struct request *request);

void approvals_settle(struct request *request, bool approves);
