/*
 * Sends the calls that loaded libraries make of a function to another, as LD_PRELOAD would have if
 * it had been set. Cellar's own calls, and those of libraries loaded later, are left alone, and so
 * is all of a 32-bit process.
 */
#pragma once

#include <stdbool.h>

struct interposition {
	const char *name; /* it stands for the same with "64" after it too */
	void *function;
};

/* The list ends with a NULL name. It takes the loader's lock. False with errno. */
bool interpose(const struct interposition *list);
