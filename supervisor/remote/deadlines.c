#include "supervisor/remote/deadlines.h"

#include <math.h>

#include "supervisor/remote/forward.h"

#define TICK_SECONDS 0.5

/* Beyond what its own watchdog would take. */
#define SLACK_SECONDS 5

/* For a request that acts at once, and for one that may start a kernel or copy files. */
#define PROMPT_SECONDS 60
#define SLOW_SECONDS 900

static double
allowance(const struct relay *relay, const struct request *request)
{
	double timeout =
	    json_number(request_field(request, "timeout"), relay->session->options.timeout);

	if (request->type == REQUEST_ATTACH)
		return INFINITY;
	if (request->type == REQUEST_TOOL)
		return settings.download_timeout > 0 ? settings.download_timeout + PROMPT_SECONDS
		                                     : INFINITY;
	if (request->type == REQUEST_EXECUTE && !request_flag(request, "background"))
		return timeout > 0 ? timeout + settings.grace + SLACK_SECONDS : INFINITY;
	if (request_is_ordered(request->type) || request->type == REQUEST_RESTART)
		return settings.grace + SLOW_SECONDS;
	return settings.grace + PROMPT_SECONDS;
}

/* Of those that take turns only the first is being worked on, and a person may hold that up. */
static void
on_tick(struct deadline *deadline)
{
	struct relay *relay = CONTAINER_OF(deadline, struct relay, ticker);
	struct forward *forward;
	bool is_first = true;

	if (TAILQ_EMPTY(&relay->forwards)) {
		deadline_stop(deadline);
		return;
	}
	if (upstream_is_waiting(relay->user.upstream))
		return;
	TAILQ_FOREACH (forward, &relay->forwards, entry) {
		bool is_ordered = request_is_ordered(forward->request->type);

		if ((is_first || !is_ordered) && !forward_awaits_person(forward) &&
		    (forward->waited += TICK_SECONDS) >
		        MIN(allowance(relay, forward->request), forward->limit))
			upstream_cut(relay->user.upstream, "the far side did not answer in time");
		is_first &= !is_ordered;
	}
}

/* Only a cell whose turn it is gets the interrupt. One that is queued runs on afterwards. */
static void
expect_interruption(struct relay *relay)
{
	struct forward *forward;

	TAILQ_FOREACH (forward, &relay->forwards, entry)
		if (request_is_ordered(forward->request->type))
			break;
	if (forward && forward->request->type == REQUEST_EXECUTE &&
	    !request_flag(forward->request, "background"))
		forward->limit =
		    MIN(forward->limit, forward->waited + settings.grace + SLACK_SECONDS);
}

void
deadlines_watch(struct relay *relay, const struct request *request)
{
	if (request->type == REQUEST_INTERRUPT && json_bool(request_field(request, "kill"), true))
		expect_interruption(relay);
	if (deadline_left(&relay->ticker) == 0) {
		deadline_init(&relay->ticker, on_tick);
		deadline_set(&relay->ticker, TICK_SECONDS);
	}
}

void
deadlines_stop(struct relay *relay)
{
	deadline_stop(&relay->ticker);
}
