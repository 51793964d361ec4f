#include "supervisor/backend/cleanup.h"

#include <ev.h>
#include <stdio.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/log.h"

/* The pause doubles each time. All the pauses fit in the time that a shutdown allows. */
#define MAX_ATTEMPTS 5
#define FIRST_PAUSE_SECONDS 0.2

struct cleanup {
	const struct helper *helper;
	const struct cleanup_events *events;
	void *context;
	struct helper_run *process; /* NULL during a pause */
	int input;                  /* the process's standard input, or -1 */
	bool is_released;
	unsigned failures;
	ev_timer pause;
};

static size_t pausing_count;

bool
cleanups_are_pausing(void)
{
	return pausing_count > 0;
}

static void
on_process_ended(void *context, const struct helper_result *result)
{
	struct cleanup *cleanup = context;

	cleanup->process = NULL;
	fd_close(&cleanup->input);
	if (cleanup->is_released && result->code)
		cleanup->events->failed(cleanup->context, result->message);
	if (!cleanup->is_released || (result->code && ++cleanup->failures < MAX_ATTEMPTS)) {
		cleanup->pause.repeat =
		    FIRST_PAUSE_SECONDS * (1U << (MAX(cleanup->failures, 1U) - 1));
		ev_timer_again(EV_DEFAULT, &cleanup->pause);
		pausing_count++;
		return;
	}
	cleanup->events->ended(cleanup->context, !result->code);
	free(cleanup);
}

static void
start_process(struct cleanup *cleanup)
{
	cleanup->process =
	    helper_start_cleanup(cleanup->helper, &cleanup->input, on_process_ended, cleanup);
	if (cleanup->is_released)
		helper_release_cleanup(cleanup->process, &cleanup->input);
}

static void
on_pause_over(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	ev_timer_stop(loop, timer);
	pausing_count--;
	start_process(CONTAINER_OF(timer, struct cleanup, pause));
}

struct cleanup *
cleanup_new(const struct helper *helper, const struct cleanup_events *events, void *context)
{
	struct cleanup *cleanup = xcalloc(1, sizeof(*cleanup));

	*cleanup = (struct cleanup){helper, events, context, .input = -1};
	ev_init(&cleanup->pause, on_pause_over);
	start_process(cleanup);
	return cleanup;
}

bool
cleanup_is_armed(const struct cleanup *cleanup)
{
	return cleanup->input >= 0;
}

void
cleanup_set_id(struct cleanup *cleanup, const char *id)
{
	if (cleanup_is_armed(cleanup) && dprintf(cleanup->input, "%s\n", id) < 0)
		log_warning("cannot pass on the id of %s: %m", cleanup->helper->instance);
}

void
cleanup_release(struct cleanup *cleanup)
{
	cleanup->is_released = true;
	if (cleanup->process)
		helper_release_cleanup(cleanup->process, &cleanup->input);
}
