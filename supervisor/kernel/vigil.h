/*
 * Keeps the loop polling for a moment after a kernel is given work. Waking a sleeping CPU takes as
 * long as a small cell does. The loop serves everyone meanwhile, and an idle one never polls.
 */
#pragma once

/* A job, or an errand's answer, has been sent. Does nothing for a while after a wait in vain. */
void vigil_begin(void);

/* A kernel has ended its job, or brought an errand. */
void vigil_end(void);
