/*
 * Keeps the loop polling for a moment after a kernel is given work. Waking a sleeping CPU takes as
 * long as a small cell does. The loop serves everyone meanwhile, and an idle one never polls.
 */
#pragma once

/* A job, or a worker call's answer, has been sent. Does nothing for a while after a wait in vain.
 */
void busy_poll_begin(void);

/* A kernel has ended its job, or brought a worker call. */
void busy_poll_end(void);
