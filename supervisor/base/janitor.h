/* Removes folders in a process of its own, since a cell can make that take any time. */
#pragma once

#include <stdbool.h>

/* `scratch` is removed when the supervisor ends, however it does. False with errno. */
bool janitor_start(const char *scratch);

/*
 * Calls `done`, unless it is NULL, later and from the loop. A `path` of NULL only waits for what
 * was asked before. If the janitor dies, another takes over. A failure is logged.
 */
void janitor_remove(const char *path, void (*done)(void *context), void *context);

/* Removes what a folder holds, and leaves the folder. */
void janitor_empty(const char *path);

/* Waits for the janitor to remove `scratch` and exit. */
void janitor_stop(void);
