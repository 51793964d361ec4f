/* Files that make sense only together: those of a database, and those of a Git repository. */
#pragma once

#include "common/strlist.h"

/* Appends the paths of the database's other files, supposing that `path` is one of a database's. */
void companions_add(struct strlist *paths, const char *path);

/* Whether it is SQLite's table in shared memory, to which readers write too. */
bool companion_is_table(const char *path);

/* The .git folder that holds a path, for free(3); or NULL. */
char *companion_repository(const char *path);
