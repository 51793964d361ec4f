/*
 * Workers made ahead of need, so that opening a session need not wait for a fork and a sandbox.
 * There is one for each configured kernel in use, with a managed workspace and no network.
 */
#pragma once

#include "supervisor/kernel/worker.h"

/* Makes one for the default kernel now. Without this, none is made until a second session opens. */
void spares_start(void);

/*
 * Gives a worker that was made as these say, ready or not, and puts its folder in `launch`.
 * The caller hands it over at once. NULL if there is none.
 */
struct worker *spare_claim(const struct template_key *template_key, struct launch *launch);

/* Ends those that there are. More are made after the next claim. */
void spares_discard(void);
