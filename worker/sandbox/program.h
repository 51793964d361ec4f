/*
 * A worker is forked, so its /proc/self/exe stays on the mount that its template was run from.
 * Through that link, a cell could change the mode or the contents of the user's own interpreter.
 */
#pragma once

#include "common/buf.h"

/*
 * If this user could change the running program, runs it again from a read-only mount, with the
 * arguments and environment that it started with, and so does not return. Descriptor `slot` must be
 * open on something other than a folder. From then on `slot` holds that mount, and has to stay open
 * for the program to find its own path. The descriptor leads to all of the host's files, so no
 * session may keep it.
 */
bool program_protect(int slot, struct buf *why);
