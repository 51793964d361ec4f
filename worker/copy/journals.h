/*
 * A database keeps its journal in the same folder under a derived name, such as "a.db.wal" or
 * "a.db-journal", and the write lock on the database covers both. A library opens the journal by
 * path, so even with a stale descriptor it could commit there, and leave a database that cannot be
 * opened.
 */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "worker/copy/names.h"

/* Both are absolute paths, or both are names in one folder. */
bool journals_belongs(const char *journal, const char *database);

bool journals_changed_since(const char *database, const struct timespec *time);

/*
 * Notes a stale descriptor of a database, which the process knows as it was at `time`. While a
 * writer's descriptor is open, writing, removing or renaming the file's journals fails with ESTALE.
 * That takes effect at journals_enforce(), which takes locks, and costs nothing if there is nothing
 * new. False with errno.
 */
bool journals_note_stale(int fd, bool is_writer, const struct timespec *time);
bool journals_enforce(void);

/* Adds the databases whose stale descriptors are still open, or those that have changed since. */
void journals_list_stale(struct names *names, bool only_changed);
