#include "common/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/nofollow.h"
#include "common/path.h"
#include "common/random.h"

#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e

#define READ_SIZE (16 * KIB)
#define SHORT_FILE_SIZE (64 * KIB)

bool
file_read_fd(int fd, size_t limit, struct buf *out)
{
	ssize_t got;

	for (size_t total = 0; (got = buf_read(out, fd, READ_SIZE)) > 0;) {
		if ((total += got) > limit) {
			errno = EFBIG;
			return false;
		}
	}
	return got == 0;
}

bool
file_read(const char *path, size_t limit, struct buf *out)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	bool ok = fd >= 0 && file_read_fd(fd, limit, out);

	fd_close(&fd);
	return ok;
}

bool
file_read_number(const char *path, const char *key, uint64_t *number)
{
	struct buf text = {0};
	bool is_read = file_read(path, SHORT_FILE_SIZE, &text);
	const char *line = is_read ? strstr(buf_string(&text), key) : NULL;
	bool found = line;

	if (found)
		*number = strtoull(line + strlen(key), NULL, 10);
	else if (is_read)
		errno = ENODATA;
	buf_free(&text);
	return found;
}

bool
file_is_local(const char *path)
{
	static const unsigned long types[] = {
	    EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
	    TMPFS_MAGIC,      OVERLAYFS_SUPER_MAGIC, ZFS_MAGIC,         BCACHEFS_MAGIC,
	};
	struct statfs disk;
	bool found = false;

	if (statfs(path, &disk) == 0)
		for (size_t i = 0; i < COUNT_OF(types); i++)
			found |= (uint32_t)disk.f_type == types[i];
	return found;
}

bool
file_is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool
file_is_disk_full(int error)
{
	return error == ENOSPC || error == EDQUOT;
}

bool
file_make_folders(const char *path, mode_t mode)
{
	if (mkdir(path, mode) == 0 || errno == EEXIST)
		return true;
	const char *slash = strrchr(path, '/');
	if (errno != ENOENT || !slash || slash == path)
		return false;

	char *parent = xstrndup(path, slash - path);
	bool ok = file_make_folders(parent, mode) && (mkdir(path, mode) == 0 || errno == EEXIST);
	free(parent);
	return ok;
}

/* Opens a folder for emptying, giving its owner back any permission that this needs. */
static DIR *
open_folder(int parent, const char *name)
{
	int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	int fd = openat(parent, name, flags);

	if (fd < 0 && errno == EACCES && fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) == 0)
		fd = openat(parent, name, flags);
	DIR *folder = fd >= 0 && fchmod(fd, 0700) == 0 ? fdopendir(fd) : NULL;
	if (!folder)
		fd_close(&fd);
	return folder;
}

static const char *
next_name(DIR *folder)
{
	const struct dirent *entry;

	while ((entry = readdir(folder)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	return NULL;
}

bool
file_list_and_close(int folder, struct strlist *names)
{
	DIR *listing = folder < 0 ? NULL : fdopendir(folder);

	if (!listing) {
		fd_close(&folder);
		return false;
	}
	/* A duplicate of a descriptor has the position of the original. */
	rewinddir(listing);
	for (const char *name; (errno = 0, name = next_name(listing));)
		strlist_add(names, name);

	int error = errno;

	closedir(listing);
	errno = error;
	return error == 0;
}

/* Removes anything but a folder with contents, which is ENOTEMPTY. A mount point is EBUSY. */
static bool
remove_leaf(int parent, const char *name)
{
	return unlinkat(parent, name, 0) == 0 || errno == ENOENT ||
	       (errno == EISDIR && unlinkat(parent, name, AT_REMOVEDIR) == 0);
}

static bool
move_to_top(int parent, const char *name, int top)
{
	static unsigned long serial;
	char new_name[32];

	/* Moving a folder rewrites its "..", so it has to be writable. */
	if (fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	for (;;) {
		snprintf(new_name, sizeof(new_name), ".removing-%lu", serial++);
		if (renameat(parent, name, top, new_name) == 0)
			return true;
		if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
			return false;
	}
}

/* Removes a folder in `top`. Its subfolders move up to `top`, so that depth costs nothing. */
static bool
flatten_folder(int top, const char *name)
{
	DIR *folder = open_folder(top, name);
	bool ok = true;

	if (!folder)
		return false;
	for (const char *entry; ok && (entry = next_name(folder));)
		ok = remove_leaf(dirfd(folder), entry) ||
		     (errno == ENOTEMPTY && move_to_top(dirfd(folder), entry, top));
	closedir(folder);
	return ok && remove_leaf(top, name);
}

bool
file_empty_tree(const char *path)
{
	DIR *top = open_folder(AT_FDCWD, path);
	bool ok = true;

	if (!top)
		return false;
	for (bool found = true; ok && found; rewinddir(top)) {
		found = false;
		for (const char *name; ok && (name = next_name(top)); found = true)
			ok = remove_leaf(dirfd(top), name) ||
			     (errno == ENOTEMPTY && flatten_folder(dirfd(top), name));
	}
	closedir(top);
	return ok;
}

bool
file_remove_tree(const char *path)
{
	return remove_leaf(AT_FDCWD, path) ||
	       (errno == ENOTEMPTY && file_empty_tree(path) && remove_leaf(AT_FDCWD, path));
}

/* Returns `ok`, unless closing shows that a write failed. */
static bool
close_written(int fd, bool ok)
{
	if (ok)
		return close(fd) == 0;
	fd_close(&fd);
	return false;
}

/* Unlike realpath(3), this also resolves a dangling link. */
static char *
follow_links(const char *path)
{
	char *found = xstrdup(path), target[PATH_MAX];

	for (int hops = 0; hops < MAX_LINKS; hops++) {
		ssize_t len = readlink(found, target, sizeof(target));

		if (len < 0 && (errno == EINVAL || errno == ENOENT))
			return found;
		if (len < 0)
			break;
		int folder_len = target[0] == '/' ? 0 : (int)(basename(found) - found);

		replace_string(&found, xasprintf("%.*s%.*s", folder_len, found, (int)len, target));
		errno = ELOOP;
	}
	free(found);
	return NULL;
}

/* Only root may give a file away, and not every file system has owners. */
bool
file_inherit_status(int fd, const struct stat *old)
{
	bool settled = fchown(fd, old->st_uid, old->st_gid) == 0 ||
	               fchown(fd, (uid_t)-1, old->st_gid) == 0 || errno == EPERM ||
	               errno == EINVAL || errno == EOPNOTSUPP || errno == ENOSYS;

	return settled && fchmod(fd, old->st_mode & ACCESSPERMS) == 0;
}

char *
file_resolve(const char *path)
{
	char *end = follow_links(path);
	char *given = end ? xasprintf("%.*s.", (int)(basename(end) - end), end) : NULL;
	char *folder = given ? realpath(given, NULL) : NULL;
	char *resolved = folder ? xasprintf("%s/%s", folder[1] ? folder : "", basename(end)) : NULL;

	free(folder);
	free(given);
	free(end);
	return resolved;
}

static bool
replace_by_draft(int folder, const char *name, const void *data, size_t len)
{
	char draft[] = ".cellar-XXXXXXXX";
	struct stat old;
	bool has_old =
	    fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(old.st_mode);

	random_hex(strchr(draft, 'X'), sizeof("XXXXXXXX"));

	int fd =
	    openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, has_old ? 0600 : 0666);
	bool written = fd >= 0 && fd_write_all(fd, data, len) &&
	               (!has_old || file_inherit_status(fd, &old)) && fsync(fd) == 0;
	bool ok = close_written(fd, written) && renameat(folder, draft, folder, name) == 0;
	int cause = errno;

	if (!ok && fd >= 0)
		(void)unlinkat(folder, draft, 0);
	errno = cause;
	return ok;
}

bool
file_replace_resolved(const char *resolved, const void *data, size_t len)
{
	char *parent = path_parent(resolved);
	int folder = nofollow_open(parent, O_PATH | O_DIRECTORY);
	bool ok = folder >= 0 && replace_by_draft(folder, basename(resolved), data, len);

	fd_close(&folder);
	free(parent);
	return ok;
}

bool
file_replace(const char *path, const void *data, size_t len)
{
	struct stat status;
	bool exists = stat(path, &status) == 0;

	/* A rename would get past both a link that may not be followed and a read-only file. */
	if (exists ? faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0 : errno != ENOENT)
		return false;
	if (exists && !S_ISREG(status.st_mode)) {
		int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);

		return close_written(fd, fd >= 0 && fd_write_all(fd, data, len));
	}
	char *real = file_resolve(path);
	bool ok = real && file_replace_resolved(real, data, len);

	free(real);
	return ok;
}
