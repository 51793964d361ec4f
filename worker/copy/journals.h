/*
 * A database keeps its journal beside it and names it after it, as with "a.db.wal" or
 * "a.db-journal", and its write lock on the database stands for both. A library reaches the journal
 * by path. So one whose descriptor is stale could still commit there, and leave a database that
 * cannot be opened.
 */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "worker/copy/names.h"

/* Both are absolute paths, or both are names in one folder. */
bool journals_belongs(const char *journal, const char *database);

bool journals_changed_since(const char *database, const struct timespec *time);

/*
 * Notes a stale descriptor of a database, which the process knows as it was at `time`. For as long
 * as a writer's is open, the process fails with ESTALE to write, remove or rename a journal of that
 * file. That begins at journals_enforce(), which takes locks, and is free if there is nothing to
 * do. False with errno.
 */
bool journals_note_stale(int fd, bool is_writer, const struct timespec *time);
bool journals_enforce(void);

/* Adds the databases whose stale descriptors are still open, or those that have changed since. */
void journals_list_stale(struct names *names, bool only_changed);
