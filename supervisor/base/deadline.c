#include "supervisor/base/deadline.h"

#include "common/clock.h"
#include "common/macros.h"

/* Enough to read the largest result, which its sender could not finish while nobody read. */
#define MAX_CATCH_UP_SECONDS 0.5

static void
start_timer(struct deadline *deadline, double seconds)
{
	/* The loop's own time is that of its last poll, which a slow callback leaves behind. */
	ev_now_update(EV_DEFAULT);
	deadline->timer.repeat = seconds;
	ev_timer_again(EV_DEFAULT, &deadline->timer);
}

static void
on_timer(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	struct deadline *deadline = CONTAINER_OF(timer, struct deadline, timer);

	if (deadline->is_catching_up) {
		deadline_set(deadline, deadline->seconds);
		deadline->expired(deadline);
		return;
	}
	double late = clock_now() - deadline->due;

	deadline->is_catching_up = true;
	start_timer(deadline, MAX(MIN(late, MAX_CATCH_UP_SECONDS), DEADLINE_NOW));
}

void
deadline_init(struct deadline *deadline, deadline_callback *expired)
{
	*deadline = (struct deadline){.expired = expired};
	ev_timer_init(&deadline->timer, on_timer, 0, 0);
	/* Within a turn: after input, and before the checks that wait for what a deadline does. */
	ev_set_priority(&deadline->timer, EV_MINPRI + 1);
}

void
deadline_set(struct deadline *deadline, double seconds)
{
	if (seconds <= 0) {
		deadline_stop(deadline);
		return;
	}
	deadline->seconds = seconds;
	deadline->due = clock_now() + seconds;
	deadline->is_catching_up = false;
	start_timer(deadline, seconds);
}

void
deadline_stop(struct deadline *deadline)
{
	deadline->seconds = 0;
	ev_timer_stop(EV_DEFAULT, &deadline->timer);
}

double
deadline_left(const struct deadline *deadline)
{
	return deadline->seconds > 0 ? MAX(deadline->due - clock_now(), DEADLINE_NOW) : 0;
}
