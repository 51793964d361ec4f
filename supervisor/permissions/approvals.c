#include "supervisor/permissions/approvals.h"

#include <inttypes.h>

#include "common/log.h"
#include "protocol/json_write.h"
#include "supervisor/config/settings.h"

#define NOBODY_TO_ASK "it needs approval, and there is nobody to ask"

static TAILQ_HEAD(, approval) pending = TAILQ_HEAD_INITIALIZER(pending);
static size_t count;
static bool nobody_is_left;

void
approval_withdraw(struct approval *approval)
{
	if (!approval->is_pending)
		return;
	approval->is_pending = false;
	deadline_stop(&approval->expiry);
	TAILQ_REMOVE(&pending, approval, entry);
	count--;
}

static void
settle(struct approval *approval, enum error_code code, const char *message)
{
	approval_withdraw(approval);
	approval->settled(approval, code, message);
}

static void
on_expiry(struct deadline *deadline)
{
	settle(CONTAINER_OF(deadline, struct approval, expiry), ERROR_APPROVAL_EXPIRED,
	       "nobody approved it in time");
}

static void
on_approver_input_ended(struct watch *watch UNUSED)
{
	nobody_is_left = true;
	while (!TAILQ_EMPTY(&pending))
		settle(TAILQ_FIRST(&pending), ERROR_DENIED, NOBODY_TO_ASK);
}

void
approvals_set_sole_approver(struct connection *owner)
{
	static struct watch input_ended;

	connection_watch(owner, CONNECTION_INPUT_ENDED, &input_ended, on_approver_input_ended);
}

static void
put_fields(struct buf *out, const struct approval *approval)
{
	json_put_integer(out, "approval", approval->number);
	json_put_string(out, "session", approval->session);
	json_put_string(out, "tool", approval->tool);
	json_put_string(out, "target", approval->target);
	if (approval->destination)
		json_put_string(out, "destination", approval->destination);
}

void
approval_announce(const struct approval *approval, struct request *listener)
{
	put_fields(frame_begin(listener, "pending_approval"), approval);
	frame_end(listener);
}

const char *
approval_open(struct approval *approval, struct request *listener)
{
	static int64_t last_number;

	if (nobody_is_left)
		return NOBODY_TO_ASK;
	if (count == MAX_APPROVALS)
		return "it needs approval, and too many are waiting already";
	approval->number = ++last_number;
	approval->is_pending = true;
	TAILQ_INSERT_TAIL(&pending, approval, entry);
	count++;
	deadline_init(&approval->expiry, on_expiry);
	deadline_set(&approval->expiry, MAX((double)settings.approval_ttl_ms / 1000, DEADLINE_NOW));
	log_info("approval %" PRId64 " is pending: session %s, %s, %s", approval->number,
	         approval->session, approval->tool, approval->target);
	if (listener)
		approval_announce(approval, listener);
	return NULL;
}

void
approvals_list(struct request *request)
{
	struct buf *out = response_begin(request);
	const struct approval *approval;

	json_open(out, "approvals", '[');
	/*
	 * Only the oldest that fit, so that a flood of approvals cannot put the list over the cap.
	 */
	TAILQ_FOREACH (approval, &pending, entry) {
		if (frame_size(request) > request->frame_cap / 2)
			break;
		json_open(out, NULL, '{');
		put_fields(out, approval);
		json_close(out, '}');
	}
	json_close(out, ']');
	response_end(request);
}

void
approvals_settle(struct request *request, bool approves)
{
	int64_t number = json_integer(request_field(request, "approval"), 0);

	struct approval *approval;

	TAILQ_FOREACH (approval, &pending, entry)
		if (approval->number == number)
			break;
	if (!approval) {
		request_fail(request, ERROR_NOT_FOUND,
		             "approval %" PRId64
		             " is not pending: it may have been answered, or have expired",
		             number);
		return;
	}
	put_fields(response_begin(request), approval);
	response_end(request);
	settle(approval, approves ? ERROR_NONE : ERROR_DENIED, "the approval was refused");
}
