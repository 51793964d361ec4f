/*
 * Redirects the loaded libraries' calls of a function, as LD_PRELOAD would have. Cellar's own
 * calls, those of libraries loaded later, and 32-bit processes are not affected.
 */
#pragma once

#include <stdbool.h>

struct interposition {
	const char *name; /* also matches the name with "64" appended */
	void *function;
};

/* The list ends with a NULL name. Takes the loader's lock. False with errno. */
bool interpose(const struct interposition *list);
