#include "supervisor/kernel/busy_poll.h"

#include <ev.h>

#include "common/clock.h"
#include "common/macros.h"

#define BUSY_POLL_SECONDS 0.00015

/*
 * When polling keeps failing, as with slow cells or no spare CPU, only one job in this many polls.
 */
#define MAX_SKIPPED 64

static ev_idle poller;
static double deadline;
static unsigned backoff, to_skip;

static void
on_idle(struct ev_loop *loop, ev_idle *watcher, int events UNUSED)
{
	if (clock_now() < deadline)
		return;
	ev_idle_stop(loop, watcher);
	to_skip = backoff = MIN(2 * backoff + 1, MAX_SKIPPED);
}

void
busy_poll_begin(void)
{
	if (ev_is_active(&poller))
		return;
	if (to_skip > 0) {
		to_skip--;
		return;
	}
	deadline = clock_now() + BUSY_POLL_SECONDS;
	ev_idle_init(&poller, on_idle);
	ev_idle_start(EV_DEFAULT, &poller);
}

void
busy_poll_end(void)
{
	if (!ev_is_active(&poller))
		return;
	ev_idle_stop(EV_DEFAULT, &poller);
	backoff /= 2;
}
