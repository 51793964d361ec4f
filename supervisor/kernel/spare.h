/*
 * Workers made ahead of need, so that opening a session need not wait for a fork and a sandbox.
 * There is a spare for each configured kernel in use, with a managed workspace and no network.
 */
#pragma once

#include "supervisor/kernel/worker.h"

/* Makes the default kernel's spare now. Otherwise none is made until a second session opens. */
void spares_start(void);

/*
 * Gives a worker that matches the key and the launch, ready or not, and puts its folder in
 * `launch`. The caller calls worker_hand_over() at once. NULL if there is none.
 */
struct worker *spare_claim(const struct template_key *key, struct launch *launch);

/* Ends all spares. More are made after the next claim. */
void spares_discard(void);
