/*
 * A gate in front of an interpreter's own SIGINT handler. The keeper's SIGINT carries the number of
 * the job that it is for. The signal passes while that job runs users' code. An early signal is
 * deferred and a late one is dropped, so the worker's own code is never interrupted.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Puts the gate in front of the installed handler, unless the gate is there already. Cells can
 * replace the handler, so call this after each cell. False if SIGINT has no handler.
 */
bool interrupts_guard(void);

/* Takes the signals that interrupts use out of the calling thread's mask. */
void interrupts_unblock(void);

void interrupts_begin_job(uint32_t number);

/* Until the next job begins, users' code gets the signals for that job, which the code holds up. */
void interrupts_begin_idling(void);

/* Call around users' code. The calls nest. */
void interrupts_open(void);
void interrupts_close(void);

/* In a copy of the worker, which has a new pid, no timers, and jobs numbered afresh. */
void interrupts_begin_copy(void);
