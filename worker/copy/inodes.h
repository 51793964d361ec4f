/*
 * Lets a file that has moved to a fork's own workspace keep its inode number, as the loaded
 * libraries see it. SQLite, for one, refuses to write to a database whose number has changed, and
 * would take a second connection for one to another file, and then delete the journal from under
 * the first.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/*
 * The two files exchange numbers, so that no two ever share one. That begins at inodes_enforce(),
 * which takes locks, and is free if there is nothing to do. False with errno.
 */
bool inodes_exchange(const struct stat *old, const struct stat *moved);
bool inodes_enforce(void);

/* In the same way, gives a file a number that none has had. */
bool inodes_renumber(const struct stat *file);
