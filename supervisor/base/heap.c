#include "supervisor/base/heap.h"

#include <ev.h>
#include <malloc.h>

#include "common/macros.h"

#define QUIET_SECONDS 1.0

static void
on_quiet(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	ev_timer_stop(loop, timer);
	malloc_trim(0);
}

void
heap_trim_soon(void)
{
	static ev_timer quiet;

	if (!ev_cb(&quiet))
		ev_timer_init(&quiet, on_quiet, 0, QUIET_SECONDS);
	ev_timer_again(EV_DEFAULT, &quiet);
}
