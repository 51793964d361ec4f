/*
 * A file of the user's that `cellar get` writes. It appears whole or not at all, unless it is a
 * device or a pipe, and keeps the mode of a file that it replaces. Failure is false, with errno.
 */
#pragma once

#include <stdbool.h>

struct landing {
	int fd;
	int folder;           /* that the names are relative to; -1 if they are not */
	char *target, *draft; /* NULL if the file is written in place */
};

#define NO_LANDING ((struct landing){.fd = -1, .folder = -1})

/* For a path that the user has named. Links are followed, and "-" is standard output. */
bool landing_open(struct landing *landing, const char *path);

/* For a path that the session has named. No link is followed, and one at the end is replaced. */
bool landing_open_beneath(struct landing *landing, int top, const char *path, bool is_executable);

/* Makes a folder in the same way, unless it exists. Its parent must exist. */
bool landing_make_folder(int top, const char *path);

bool landing_publish(struct landing *landing);

/* Call after any of the opens, even if it failed. Removes a draft that was not published. */
void landing_close(struct landing *landing);
