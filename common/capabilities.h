/* Gives up Linux capabilities, for the calling thread. Failure is false, with errno. */
#pragma once

#include <stdbool.h>

/*
 * Empties every set. The bounding set is left alone if the thread has no right to change that.
 * Only the first call allocates, so a fork of a process with threads may make another.
 */
bool capabilities_drop(void);
