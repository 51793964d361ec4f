#include "supervisor/remote/deadlines.h"

#include <math.h>

#include "supervisor/remote/forward.h"
#include "supervisor/session/request_type.h"

#define TICK_SECONDS 0.5

double
deadlines_allow_slow(const struct remote_session *remote UNUSED,
                     const struct request *request UNUSED)
{
	return settings.grace + SLOW_SECONDS;
}

double
deadlines_allow_forever(const struct remote_session *remote UNUSED,
                        const struct request *request UNUSED)
{
	return INFINITY;
}

double
deadlines_allow_code(const struct remote_session *remote, const struct request *request)
{
	double timeout =
	    json_number(request_field(request, "timeout"), remote->base.options.timeout);

	if (request_flag(request, "background"))
		return deadlines_allow_slow(remote, request);
	/* Only the remote supervisor knows when a cell waits for its pipe. */
	return timeout > 0 && !request_flag(request, "pipe")
	           ? timeout + settings.grace + SLACK_SECONDS
	           : INFINITY;
}

static double
allowance(const struct remote_session *remote, const struct request *request)
{
	const struct remote_handler *handler = remote_handler_of(request);

	if (handler->allowance)
		return handler->allowance(remote, request);
	return request_is_ordered(request) ? deadlines_allow_slow(remote, request)
	                                   : settings.grace + PROMPT_SECONDS;
}

/*
 * Ordered requests wait for each other, and immediate requests may too, so the clock runs for the
 * first of each kind, and for all other requests. It stops while they wait for a person or a slow
 * reader.
 */
static void
on_tick(struct deadline *deadline)
{
	struct remote_session *remote = CONTAINER_OF(deadline, struct remote_session, ticker);
	struct forward *forward;
	bool has_ordered = false, has_immediate = false;

	if (TAILQ_EMPTY(&remote->forwards)) {
		deadline_stop(deadline);
		return;
	}
	if (upstream_is_waiting(remote->user.upstream))
		return;
	TAILQ_FOREACH (forward, &remote->forwards, entry) {
		bool is_ordered = request_is_ordered(forward->request);
		bool is_immediate = request_is_immediate(forward->request);
		bool may_be_queued = is_ordered ? has_ordered : is_immediate && has_immediate;

		if (!may_be_queued && !forward_awaits_user(forward) &&
		    !upstream_is_paused_for(remote->user.upstream, forward->request->connection) &&
		    (forward->waited += TICK_SECONDS) >
		        MIN(allowance(remote, forward->request), forward->limit))
			upstream_cut(remote->user.upstream,
			             "the remote supervisor did not answer in time");
		has_ordered |= is_ordered;
		has_immediate |= is_immediate;
	}
}

/* Only the running cell gets the interrupt. A queued cell runs afterwards. */
void
deadlines_expect_interrupt(struct remote_session *remote)
{
	struct forward *forward;

	TAILQ_FOREACH (forward, &remote->forwards, entry)
		if (request_is_ordered(forward->request))
			break;
	if (forward && request_is(forward->request, REQUEST_CELL) &&
	    !request_flag(forward->request, "background"))
		forward->limit =
		    MIN(forward->limit, forward->waited + settings.grace + SLACK_SECONDS);
}

void
deadlines_watch(struct remote_session *remote)
{
	if (deadline_left(&remote->ticker) == 0) {
		deadline_init(&remote->ticker, on_tick);
		deadline_set(&remote->ticker, TICK_SECONDS);
	}
}

void
deadlines_stop(struct remote_session *remote)
{
	deadline_stop(&remote->ticker);
}
