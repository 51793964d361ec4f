/*
 * SIGINT in a worker. Bash swaps its handler at every command and calls saved ones by hand, so it
 * is only let to believe that it does: the real handler is always the gate of worker/interrupts.h.
 */
#pragma once

#include <stdbool.h>

/* Once, in the template. */
void sigint_install(void);

/* In a new worker. */
void sigint_hold(void);

/* In a subshell: gives the signal the disposition that bash believes it to have. */
void sigint_release(void);

/* Around a cell. */
void sigint_open(void);
void sigint_close(void);

/* Whether the supervisor has interrupted this cell. That ends it, whatever its traps say. */
bool sigint_was_sent(void);
