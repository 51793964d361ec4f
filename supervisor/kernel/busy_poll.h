/*
 * Keeps the loop polling for a moment after a kernel is given work. Waking a sleeping CPU takes as
 * long as a small cell does. The loop serves all clients meanwhile, and an idle loop never polls.
 */
#pragma once

/*
 * Call after sending a job, or a worker call's answer. Skips some calls after a poll that timed
 * out.
 */
void busy_poll_begin(void);

/* Call when a kernel has ended its job, or made a worker call. */
void busy_poll_end(void);
