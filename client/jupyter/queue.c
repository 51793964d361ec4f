#include "client/jupyter/queue.h"

#include "common/clock.h"

/*
 * During "Run All", a cell can fail before the front end has sent the next cell. So requests are
 * read until the channel has been quiet for a moment, up to a limit.
 */
#define QUIET_SECONDS 0.05
#define LISTENING_SECONDS 2.0

#define MAX_QUEUED 100000

static struct request *
take_queued(struct kernel *kernel)
{
	struct request *request = kernel->first_queued;

	if (request) {
		kernel->first_queued = request->next;
		kernel->queued--;
	}
	return request;
}

static void
add(struct kernel *kernel, struct request *request)
{
	*(kernel->first_queued ? &kernel->last_queued->next : &kernel->first_queued) = request;
	kernel->last_queued = request;
	kernel->queued++;
}

bool
queue_is_full(const struct kernel *kernel)
{
	return kernel->queued >= MAX_QUEUED;
}

void
queue_take_ahead(struct kernel *kernel, struct request *request)
{
	if (comms_may_overtake(kernel, request))
		kernel->serve(kernel, request);
	else
		add(kernel, request);
}

static struct request *
receive(struct kernel *kernel, double deadline)
{
	for (;;) {
		struct json *frame;
		struct request *request;
		enum event event = kernel_wait(kernel, CHANNEL_SHELL, deadline, &frame);

		json_free(frame);
		if (event == EVENT_NOTICE)
			output_show_notices(kernel, kernel_last_cell(kernel));
		if (event == EVENT_EXITING || event == EVENT_DEADLINE)
			return NULL;
		if (event == EVENT_MESSAGE &&
		    (request = channels_receive(kernel->channels, CHANNEL_SHELL)))
			return request;
	}
}

struct request *
queue_next(struct kernel *kernel)
{
	if (kernel->is_exiting)
		return NULL;
	return take_queued(kernel) ?: receive(kernel, NO_DEADLINE);
}

void
queue_mark_after_failure(struct kernel *kernel)
{
	double end = clock_now() + LISTENING_SECONDS;

	while (!queue_is_full(kernel)) {
		double quiet = clock_now() + QUIET_SECONDS;
		struct request *request = receive(kernel, MIN(quiet, end));

		/* If this process was delayed, requests may have arrived unread by the deadline. */
		if (!request)
			request = channels_receive(kernel->channels, CHANNEL_SHELL);
		if (!request)
			break;
		add(kernel, request);
	}
	for (struct request *request = kernel->first_queued; request; request = request->next)
		request->follows_failure = true;
}

void
queue_free(struct kernel *kernel)
{
	while (kernel->first_queued)
		request_free(take_queued(kernel));
}
