/*
 * Notices when one of a few paths may have come to name another file, or none: when the file or a
 * folder above it is removed, renamed, made, mounted or unmounted. The watch sleeps until then.
 */
#pragma once

#include "common/strlist.h"

/*
 * Called from the loop, a moment after a change. A check that has changed something, or has met a
 * shortage, returns true and is called again soon.
 */
typedef bool path_check(void);

/* The paths are absolute, and need not exist. */
void path_watch_start(const struct strlist *paths, path_check *check);

/* Also safe if the watch was never started. */
void path_watch_stop(void);
