/*
 * Removes folders in other processes, since a cell can make that take any time. Removals run side
 * by side, except that those whose paths overlap keep their order.
 */
#pragma once

#include <stdbool.h>

/* `scratch` is removed when the supervisor ends, however it does. False with errno. */
bool janitor_start(const char *scratch);

/*
 * Calls `done`, unless it is NULL, later and from the loop. With a `path` of NULL, that is all that
 * happens. If a janitor dies or stalls, another takes over its removal. A failure is only logged.
 */
void janitor_remove(const char *path, void (*done)(void *context), void *context);

/* The same, but it removes only what the folder holds. */
void janitor_empty(const char *path, void (*done)(void *context), void *context);

/* Waits for the removals that are under way, and then for that of `scratch`. */
void janitor_stop(void);
