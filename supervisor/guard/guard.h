/*
 * Checks a shell cell for commands that can only be accidents, such as a recursive removal
 * of the root. It is no boundary, since a command can be computed; the sandbox is the boundary.
 * A pure function of the text, in time proportional to its length. See docs/guard.md.
 */
#pragma once

#include "common/buf.h"

/* If the cell must not run, appends to `reason` a sentence that says why. */
bool guard_finds_catastrophe(const char *code, size_t len, struct buf *reason);
