/*
 * A person's interrupts of one cell. The first only signals the cell, which may be in a long call
 * with finished work behind it. The second kills the cell if it does not stop within `grace`.
 */
#pragma once

#include "client/session.h"

/* All zeros, for each new cell. */
struct interrupter {
	bool kills;       /* whether the next interrupt kills */
	int64_t first_id; /* of the request that only signals, or 0 */
	double warn_at;   /* when to call interrupter_warn(), or NO_DEADLINE */
};

void interrupter_send(struct interrupter *interrupter, struct session *session);

/* Takes every frame. If the supervisor refused an interrupt without a kill, resends with one. */
void interrupter_observe(struct interrupter *interrupter, struct session *session,
                         const struct json *frame);

/* Once `warn_at` has come, tells the user what a second interrupt does, and returns true. */
bool interrupter_warn(struct interrupter *interrupter);
