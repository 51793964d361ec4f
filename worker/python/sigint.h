/*
 * Keeps SIGINT a KeyboardInterrupt. As under ipykernel, a handler, SIG_IGN, SIG_DFL or a mask that
 * Python code sets lasts only for its cell. A handler that C code leaves, as Polars does to stop
 * its queries, still gets the keeper's interrupts, and so does Python.
 */
#pragma once

#include "worker/python/stable_abi.h"

#include <stdbool.h>

/* Both return false with an exception set. */
bool sigint_init(void);

/* Call before the first cell and after each. Also reinstalls the gate of worker/interrupts.h. */
bool sigint_reset(void);
