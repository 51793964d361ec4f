#include "common/tree_copy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"

static bool copy_folder(int from, int to, unsigned depth, struct buf *why);

static bool
copy_data(int from, int to, off_t size)
{
	if (size == 0 || ioctl(to, FICLONE, from) == 0)
		return true;
	for (off_t at = 0, end; at < size; at = end) {
		if ((at = lseek(from, at, SEEK_DATA)) < 0 ||
		    (end = lseek(from, at, SEEK_HOLE)) < 0) {
			if (errno == ENXIO)
				break;
			return false;
		}
		if (lseek(to, at, SEEK_SET) < 0)
			return false;
		for (ssize_t sent = 1; at < MIN(end, size) && sent > 0;)
			if ((sent = sendfile(to, from, &at, MIN(end, size) - at)) < 0)
				return false;
	}
	return ftruncate(to, size) == 0;
}

static bool
copy_attributes(int to, const struct stat *status)
{
	return fchmod(to, status->st_mode & (ACCESSPERMS | S_ISVTX)) == 0 &&
	       futimens(to, (struct timespec[]){status->st_atim, status->st_mtim}) == 0;
}

bool
tree_copy_file(int from, int to, const struct stat *status)
{
	return copy_data(from, to, status->st_size) && copy_attributes(to, status);
}

static bool
copy_link(int from, int to, const char *name)
{
	char target[PATH_MAX];
	ssize_t len = readlinkat(from, name, target, sizeof(target) - 1);

	if (len < 0)
		return false;
	target[len] = '\0';
	return symlinkat(target, to, name) == 0;
}

/* Works on the opened descriptor, since the name may refer to something else by now. */
static bool
copy_opened(int from_folder, const char *name, int to_folder, const char *new_name, unsigned depth,
            struct buf *why)
{
	int from = openat(from_folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC),
	    to = -1;
	struct stat status;
	bool ok = from >= 0 && fstat(from, &status) == 0;

	if (ok && S_ISDIR(status.st_mode))
		ok = (mkdirat(to_folder, new_name, 0700) == 0 || errno == EEXIST) &&
		     (to = openat(to_folder, new_name,
		                  O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) >= 0 &&
		     copy_folder(from, to, depth + 1, why) && copy_attributes(to, &status);
	else if (ok && S_ISREG(status.st_mode))
		ok = (to = openat(to_folder, new_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		                  0600)) >= 0 &&
		     tree_copy_file(from, to, &status);
	fd_close(&from);
	fd_close(&to);
	return ok;
}

static bool
copy_entry(int from, int to, const char *name, unsigned depth, struct buf *why)
{
	struct statx status;

	if (statx(from, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_MODE, &status) < 0)
		return false;
	if (S_ISSOCK(status.stx_mode) || status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return true;
	if (S_ISLNK(status.stx_mode))
		return copy_link(from, to, name);
	if (S_ISFIFO(status.stx_mode))
		return mkfifoat(to, name, status.stx_mode & ACCESSPERMS) == 0;
	return copy_opened(from, name, to, name, depth, why);
}

static bool
copy_folder(int from, int to, unsigned depth, struct buf *why)
{
	if (depth > TREE_MAX_DEPTH)
		return fail(why, "the folders are nested more than %d deep", TREE_MAX_DEPTH);
	int own = fcntl(from, F_DUPFD_CLOEXEC, 0);
	DIR *folder = own < 0 ? NULL : fdopendir(own);
	bool ok = folder;

	for (const struct dirent *entry; ok && (errno = 0, entry = readdir(folder));) {
		const char *name = entry->d_name;

		if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
		    !copy_entry(from, to, name, depth, why) && (why->len > 0 || errno != ENOENT))
			ok = why->len == 0 && fail(why, "cannot copy %s: %m", name);
	}
	ok = ok && errno == 0;
	if (folder)
		closedir(folder);
	else
		fd_close(&own);
	return ok;
}

bool
tree_copy(const char *from, const char *to, struct buf *why)
{
	return copy_opened(AT_FDCWD, from, AT_FDCWD, to, 0, why) ||
	       (why->len == 0 && fail(why, "cannot copy the folder: %m"));
}

bool
tree_copy_into(int from, const char *to, struct buf *why)
{
	return copy_opened(from, ".", AT_FDCWD, to, 0, why) ||
	       (why->len == 0 && fail(why, "cannot copy the folder: %m"));
}
