/*
 * Redirects calls of shared libraries' functions, as LD_PRELOAD would have, by rewriting the
 * callers' relocations. Cellar's own calls are not affected. A name also matches with "64"
 * appended.
 */
#pragma once

#include <stdbool.h>

struct interposition {
	const char *name;
	void *function;
};

/*
 * Redirects the calls of the program and of every library that is loaded now. The list ends with a
 * NULL name. Takes the loader's lock. Does nothing in a 32-bit process. False with errno.
 */
bool interpose_all(const struct interposition *list);

/*
 * Redirects only the program's calls. `other_name` is what some builds call instead, or NULL. Fatal
 * if the program imports neither.
 */
void interpose_program(const char *name, const char *other_name, void *function);
