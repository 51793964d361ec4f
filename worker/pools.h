/* The thread pools of numerical libraries, which a fork must not catch at work. */
#pragma once

#include <stdbool.h>

/* How long other threads get to leave OpenBLAS. */
#define POOLS_PATIENCE_SECONDS 1

/*
 * Makes a fork safe, for both sides, or gives false if it cannot. The caller sees to it that its
 * other threads, if `has_threads`, begin nothing new: in Python it holds the interpreter's lock.
 */
bool pools_rest(bool has_threads);
