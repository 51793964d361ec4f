/* Gives up Linux capabilities, for the calling thread. Failure is false, with errno. */
#pragma once

#include <stdbool.h>

/*
 * Empties every set, except the bounding set if the thread may not change that. Only the first call
 * allocates, so later calls are safe after a fork() in a process with threads.
 */
bool capabilities_drop(void);
