/*
 * SIGINT in a worker. Bash swaps its handler at every command and calls saved handlers directly, so
 * its sigaction() calls are only recorded. The real handler is always the gate of
 * worker/interrupts.h.
 */
#pragma once

#include <stdbool.h>

/* Once, in the template. */
void sigint_install(void);

/* In a new worker. */
void sigint_hold(void);

/* In a subshell: gives SIGINT the disposition that bash last asked for. */
void sigint_release(void);

/* Around a cell. */
void sigint_open(void);
void sigint_close(void);

/* Whether the supervisor has interrupted this cell, which then ends whatever its traps do. */
bool sigint_was_sent(void);
