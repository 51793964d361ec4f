#include "helpers/audit/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/path.h"
#include "protocol/errors.h"
#include "protocol/places.h"

#define UNUSABLE SEE_RUNBOOK("audit-unusable")

bool
folder_fail(struct folder *folder, const char *name)
{
	folder->is_full = file_is_disk_full(errno);
	return fail(folder->why, "cannot use %s/%s: %m" UNUSABLE, folder->path, name);
}

static bool
fail_in_head(struct folder *folder)
{
	folder->is_full = folder->db.fault == FAULT_FULL;
	return fail(folder->why, "%s", buf_string(&folder->db.why));
}

static bool
list_days(struct folder *folder)
{
	DIR *listing = opendir(folder->path);
	const struct dirent *entry;

	while (listing && (errno = 0, entry = readdir(listing)))
		if (fnmatch(AUDIT_DAY_PATTERN, entry->d_name, 0) == 0)
			strlist_add(&folder->days, entry->d_name);

	bool ok = errno == 0 || folder_fail(folder, "");

	if (listing)
		closedir(listing);
	strlist_sort(&folder->days);
	return ok;
}

/* Checks first, since opening the database would create a missing or empty head. */
static bool
find_head(struct folder *folder, bool *exists)
{
	struct stat status;
	bool found = stat(folder->head_path, &status) == 0;

	*exists = found && status.st_size > 0;
	return found || errno == ENOENT ||
	       fail(folder->why, "cannot use %s: %m" UNUSABLE, folder->head_path);
}

static bool
lock(struct folder *folder, enum access access)
{
	if (access == ACCESS_CREATE && !file_make_folders(folder->path, 0700))
		return false;
	if ((folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return errno == ENOENT && access != ACCESS_CREATE;
	while (flock(folder->fd, access == ACCESS_READ ? LOCK_SH : LOCK_EX) < 0)
		if (errno != EINTR)
			return false;
	return true;
}

bool
folder_open(struct folder *folder, const char *home, enum access access, struct buf *why)
{
	bool has_database;

	*folder =
	    (struct folder){path_absolute(home, "audit"), path_absolute(home, "store/audit.db"),
	                    .fd = -1, .head = mark_origin(), .why = why};
	/*
	 * With no folder there is no lock. The first writer makes the folder before the head, so
	 * checking the head first never mistakes that writer's work for a head whose log is gone.
	 */
	if (!find_head(folder, &has_database))
		return false;
	if (!lock(folder, access))
		return folder_fail(folder, "");
	if (folder->fd >= 0 && !(list_days(folder) && find_head(folder, &has_database)))
		return false;
	return !has_database ||
	       ((access == ACCESS_CREATE ? head_open : head_open_to_read)(&folder->db,
	                                                                  folder->head_path) &&
	        head_read(&folder->db, &folder->head, &folder->has_head)) ||
	       fail_in_head(folder);
}

void
folder_close(struct folder *folder)
{
	database_close(&folder->db);
	fd_close(&folder->fd);
	strlist_free(&folder->days);
	free(folder->head_path);
	free(folder->path);
}

int
folder_open_file(struct folder *folder, const char *name, int flags)
{
	int fd = openat(folder->fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		folder_fail(folder, name);
	else if (!S_ISREG(status.st_mode))
		fail(folder->why, "%s/%s is not a regular file" UNUSABLE, folder->path, name);
	else
		return fd;
	fd_close(&fd);
	return -1;
}

/* A new file is durable only once its name and its folder's name are synced. */
static bool
sync_names(const struct folder *folder)
{
	int home = openat(folder->fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool ok = home >= 0 && fsync(folder->fd) == 0 && fsync(home) == 0;

	fd_close(&home);
	return ok;
}

bool
folder_add(struct folder *folder, const char *name, const struct buf *bytes, int64_t *offset)
{
	int fd = folder_open_file(folder, name, O_WRONLY | O_CREAT | O_APPEND);

	if (fd < 0)
		return false;
	*offset = lseek(fd, 0, SEEK_END);

	bool ok = *offset >= 0 && (*offset > 0 || sync_names(folder)) &&
	          fd_write_all(fd, bytes->data, bytes->len) && fdatasync(fd) == 0;
	int cause = errno;

	/* If this fails too, what is left is a torn line, which the next writer sets aside. */
	if (!ok && *offset >= 0 && ftruncate(fd, *offset) < 0)
		errno = cause;
	fd_close(&fd);
	return ok || folder_fail(folder, name);
}

bool
folder_cut(struct folder *folder, const char *name, int64_t size)
{
	int fd = folder_open_file(folder, name, O_WRONLY);
	bool ok = fd >= 0 &&
	          ((ftruncate(fd, size) == 0 && fdatasync(fd) == 0) || folder_fail(folder, name));

	fd_close(&fd);
	return ok;
}

bool
folder_is_writable(struct folder *folder)
{
	errno = ENOSPC;
	return !folder->db.is_read_only || folder_fail(folder, "");
}

bool
folder_set_head(struct folder *folder, const struct mark *head)
{
	if (!head_open(&folder->db, folder->head_path) || !head_write(&folder->db, head))
		return fail_in_head(folder);
	folder->head = *head;
	folder->has_head = true;
	return true;
}
