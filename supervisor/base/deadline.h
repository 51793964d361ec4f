/*
 * A timer for giving up on something: a cell, a kernel's start, an approval, an idle session.
 *
 * When the loop has been busy or stopped, what a deadline waits for may have come in time and still
 * be unread. So a deadline that falls due first lets the loop read its input: for one turn, or for
 * as long as the loop was late, up to half a second. Timers that only pace work stay ev_timers.
 */
#pragma once

#include <ev.h>
#include <stdbool.h>

/* For a deadline that is due already, since 0 seconds is none. */
#define DEADLINE_NOW 1e-6

struct deadline;
typedef void deadline_callback(struct deadline *deadline);

struct deadline {
	ev_timer timer;
	deadline_callback *expired;
	double seconds;
	double due; /* by clock_now() */
	bool is_catching_up;
};

void deadline_init(struct deadline *deadline, deadline_callback *expired);

/* Counts from now, and expires every `seconds` until it is set again. 0 stops the deadline. */
void deadline_set(struct deadline *deadline, double seconds);

/* Also safe on a deadline that is all zeros. */
void deadline_stop(struct deadline *deadline);

/* Seconds: 0 if the deadline is stopped, and otherwise at least DEADLINE_NOW. */
double deadline_left(const struct deadline *deadline);
