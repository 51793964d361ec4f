/*
 * A session's way to host_decision.h. In the main supervisor that is a function call. A durable
 * supervisor has neither approvals nor the audit log, so the main supervisor keeps a `decisions`
 * request open for the session, on which these frames go:
 *
 *   question    `question`, and two calls: `call` is answered with the reply as its result, and
 *               before that perhaps `approval_call` with the number of a pending approval
 *   withdrawal  `withdrawn`: the `call` of a question that needs no answer any more
 *   report      `report`
 *
 * While no main supervisor is there, questions and reports wait for the next.
 */
#pragma once

#include "supervisor/base/helper_call.h"
#include "supervisor/net/call.h"
#include "supervisor/net/request.h"

#define DECIDER_WAIT_SECONDS 30
#define MAX_WAITING_REPORTS 256

/* All zeros, at first. */
struct decider {
	struct request *request; /* `decisions`, or NULL */
	struct watch input_ended;
	LIST_HEAD(, host_question) questions;
	struct strlist reports;
};

/* The caller sets the callbacks, and zeros the rest. */
struct host_question {
	/* `approval` has changed. This may be called from decider_ask(). */
	void (*waits)(struct host_question *question);
	/* Called from the loop. With a `reply` of NULL, the decider has closed. */
	void (*answered)(struct host_question *question, const struct json *reply);
	int64_t approval; /* the number of the approval that is pending, or 0 */

	/* Private. */
	struct json *fields;
	struct host_decision *decision;
	struct decider *decider;
	LIST_ENTRY(host_question) entry;
	struct call call, approval_call;
	struct deadline deadline;
};

/* `text` is a question, or for the second function a report, as in host_decision.h. */
void decider_ask(struct decider *decider, struct host_question *question, const struct buf *text);
void decider_report(struct decider *decider, struct buf *text);

/* No more callbacks come. The question may be asked again. */
void decider_withdraw(struct host_question *question);

/* Takes a `decisions` request. A repeat on the same connection is answered, and the first stays. */
void decider_serve(struct decider *decider, struct request *request);

void decider_close(struct decider *decider);
