/*
 * Lets a file that has moved to a fork's own workspace keep its inode number, as the loaded
 * libraries see it. SQLite, for one, refuses to write to a database whose number has changed, and
 * would treat a second connection as being to another file, and delete the first connection's
 * journal.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/*
 * The two files exchange numbers, so that numbers stay unique. The exchange takes effect at
 * inodes_enforce(), which takes locks, and costs nothing if there is none. False with errno.
 */
bool inodes_exchange(const struct stat *old, const struct stat *moved);
bool inodes_enforce(void);

/* Likewise gives a file an unused number. */
bool inodes_renumber(const struct stat *file);
