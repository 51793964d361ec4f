/* Tool calls and connections that wait for a person's approval. */
#pragma once

#include "supervisor/base/deadline.h"
#include "supervisor/net/request.h"

#define MAX_APPROVALS 4096

/* All zeros is not pending. The caller sets the strings, which must outlast the approval. */
struct approval {
	const char *session, *tool, *target;
	const char *destination; /* the file written, if that is not the target; or NULL */

	/* Called once, from the loop. `code` is ERROR_NONE if the call was approved. */
	void (*settled)(struct approval *approval, enum error_code code, const char *message);

	int64_t number;
	bool is_pending;
	TAILQ_ENTRY(approval) entry;
	struct deadline expiry;
};

/* Notifies `listener`, which may be NULL. Gives NULL, or else why nobody can be asked. */
const char *approval_open(struct approval *approval, struct request *listener);
void approval_announce(const struct approval *approval, struct request *listener);
void approval_withdraw(struct approval *approval);

/* For --stdio: only this client can approve, so approvals are denied once its input ends. */
void approvals_set_sole_approver(struct connection *owner);

/* These answer their requests. */
void approvals_list(struct request *request);

void approvals_settle(struct request *request, bool approves);
