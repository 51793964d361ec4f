/* Whole files and folders. Failure is false, with errno. */
#pragma once

#include "common/buf.h"
#include "common/strlist.h"

#include <stdint.h>
#include <sys/stat.h>

/* These append to `out`. More than `limit` bytes is EFBIG. */
bool file_read(const char *path, size_t limit, struct buf *out);
bool file_read_fd(int fd, size_t limit, struct buf *out);

/* The number after `key` in a short file, such as one of /proc's. ENODATA if there is no `key`. */
bool file_read_number(const char *path, const char *key, uint64_t *number);

bool file_is_same(const struct stat *a, const struct stat *b);

/* Whether only this machine can change the path's file system, and sets its change times. */
bool file_is_local(const char *path);

/*
 * Replaces a writable file's contents atomically. The file keeps its mode and, where permitted, its
 * owner. A link to the file stays a link.
 */
bool file_replace(const char *path, const void *data, size_t len);

/*
 * The same in two steps, for a folder that others may change in between. The first gives a path
 * without links, for free(3), even if the file is not there yet. The second follows no link: one in
 * the file's place is replaced, and one on the way is ELOOP.
 */
char *file_resolve(const char *path);
bool file_replace_resolved(const char *resolved, const void *data, size_t len);

/* Gives an open file the mode in `old` and, where permitted, the owner. */
bool file_inherit_status(int fd, const struct stat *old);

/* Whether an errno means that there is no space, no inode or no quota left. */
bool file_is_disk_full(int error);

/*
 * Adds all the names in an open folder but "." and "..", and closes `folder`. With -1 it fails and
 * leaves errno alone, so that the result of an open can be passed unchecked.
 */
bool file_list_and_close(int folder, struct strlist *names);

/* Like mkdir -p, but any existing entry counts as made. Only new folders get `mode`. */
bool file_make_folders(const char *path, mode_t mode);

/* Like rm -rf, to any depth and whatever the modes. Follows no link, and enters no mount. */
bool file_remove_tree(const char *path);

/* The same for all that is in a folder. */
bool file_empty_tree(const char *path);
