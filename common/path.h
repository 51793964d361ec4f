/* File names. Strings that are returned are for free(3). */
#pragma once

#include "common/strlist.h"

/* As many as Linux follows. */
#define MAX_LINKS 40

/* A relative path is taken from `base`, or if that is NULL from the working directory. */
char *path_absolute(const char *base, const char *path);

/* The folder that holds an absolute path. */
char *path_parent(const char *path);

/* Whether `path` is `folder` or lies under it, by whole components. Both are canonical. */
bool path_is_within(const char *path, const char *folder);
bool path_is_within_any(const char *path, const struct strlist *folders);

/* As strcmp(3), but "/" sorts first, so that a folder is directly followed by its contents. */
int path_compare(const char *one, const char *other);

/* `relative`, taken from the parent of the folder that holds this program. */
char *path_in_prefix(const char *relative);

/* A program that is not one folder below the prefix calls this first, with its depth. */
void path_find_prefix(unsigned depth);

/* The absolute path of the program that execvp(3) would run, or NULL. */
char *path_find_program(const char *name);
char *path_find_program_in(const char *name, const char *search);

/* Removes ".", doubled slashes, and each ".." that cancels out. A relative path may become "". */
char *path_normalize(const char *path);

/* An absolute path with links followed, as far as it exists. */
char *path_resolve_existing(const char *path);

/*
 * The same, one link at a time: appends the path of each link on the way, and then its target. With
 * `error`, which must be 0, the first failure is kept there and no later link is followed.
 */
char *path_trace(const char *path, struct strlist *links, int *error);
