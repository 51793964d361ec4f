#include "helpers/store/restore.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "helpers/store/entry.h"

/* In this file, false comes with errno or with a failed database. */

static void match_folder(struct walk *walk, int folder, const struct hash *tree);

bool
verify_tree(struct database *db, const struct hash *tree)
{
	struct list_reader list;
	struct entry entry;

	list_open(&list, db, tree);
	while (entry_next(&list, &entry)) {
		if (S_ISDIR(entry.mode))
			verify_tree(db, &entry.content.hash);
		else
			content_verify(db, &entry.content);
	}
	list_close(&list);
	return !db->fault;
}

static bool
set_attributes(int fd, const struct entry *entry)
{
	const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, entry->mtime};
	struct stat status;

	if (fstat(fd, &status) < 0 ||
	    (entry_mode(&status) != entry->mode && fchmod(fd, entry->mode & ALLPERMS) < 0))
		return false;
	/* Another user's file may be written, but not dated. */
	return clock_is_same(&status.st_mtim, &entry->mtime) || futimens(fd, times) == 0 ||
	       errno == EPERM;
}

static bool
has_attributes(const struct stat *status, const struct entry *entry)
{
	return entry_mode(status) == entry->mode && clock_is_same(&status->st_mtim, &entry->mtime);
}

/* Restores what is in a folder, and then its attributes. With no entry, empties the folder. */
static bool
fill_folder(struct walk *walk, int parent, const char *name, const struct entry *entry)
{
	struct stat status;
	/* With no user namespace, access needs a chmod. A later step reports its failure. */
	bool was_opened_up =
	    faccessat(parent, name, R_OK | W_OK | X_OK, AT_EACCESS) < 0 && errno == EACCES &&
	    fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    fchmodat(parent, name, (status.st_mode & ALLPERMS) | S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0;
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | WALK_OPEN_FLAGS);

	if (fd < 0)
		return false;
	match_folder(walk, fd, entry ? &entry->content.hash : &(struct hash){0});

	bool ok = entry ? set_attributes(fd, entry)
	                : !was_opened_up || fchmod(fd, status.st_mode & ALLPERMS) == 0;

	fd_close(&fd);
	return ok;
}

/* A folder with something protected in it stays, and is ENOTEMPTY. */
static bool
remove_name(struct walk *walk, int folder, const char *name)
{
	if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
		return true;
	if (errno != EISDIR)
		return false;
	if (walk_protection(walk) == PROTECTION_BELOW)
		return fill_folder(walk, folder, name, NULL) &&
		       unlinkat(folder, name, AT_REMOVEDIR) == 0;

	char *path = xasprintf("/proc/self/fd/%d/%s", folder, name);
	bool ok = file_remove_tree(path);

	free(path);
	return ok;
}

static bool
has_content(int fd, const struct stat *status, const struct entry *entry)
{
	struct content found;

	return (uint64_t)status->st_size == entry->content.size &&
	       content_put_file(NULL, fd, status->st_size, &found) &&
	       found.size == entry->content.size && hash_equal(&found.hash, &entry->content.hash);
}

static int
open_file(int folder, const char *name, int access, struct stat *status)
{
	int fd = openat(folder, name, access | WALK_OPEN_FLAGS);

	if (fd >= 0 && (fstat(fd, status) < 0 || !S_ISREG(status->st_mode)))
		fd_close(&fd);
	return fd;
}

/* Closes the file. */
static bool
write_file(struct walk *walk, int fd, const struct entry *entry)
{
	if (content_write(walk->db, &entry->content, fd) && set_attributes(fd, entry))
		return close(fd) == 0;
	fd_close(&fd);
	return false;
}

/*
 * Brings a file up to date in its own inode, for those who have it open. False if it has to be
 * replaced: its other links may be anywhere, so they must not change with it.
 */
static bool
update_file(struct walk *walk, int folder, const struct entry *entry)
{
	struct stat status;
	int fd = open_file(folder, entry->name, O_RDONLY, &status);
	bool is_done =
	    fd >= 0 && has_content(fd, &status, entry) &&
	    (has_attributes(&status, entry) || (status.st_nlink == 1 && set_attributes(fd, entry)));

	fd_close(&fd);
	if (is_done)
		return true;
	if ((fd = open_file(folder, entry->name, O_WRONLY, &status)) < 0 || status.st_nlink > 1) {
		fd_close(&fd);
		return false;
	}
	if (!write_file(walk, fd, entry))
		walk_fail(walk);
	return true;
}

static bool
has_target(int folder, const struct entry *entry)
{
	static char target[PATH_MAX];
	ssize_t len = readlinkat(folder, entry->name, target, sizeof(target));

	return len == (ssize_t)strlen(entry->target) && memcmp(target, entry->target, len) == 0;
}

static bool
set_time_by_name(int folder, const struct entry *entry)
{
	const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, entry->mtime};

	return utimensat(folder, entry->name, times, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool
create(struct walk *walk, int folder, const struct entry *entry)
{
	const char *name = entry->name;

	if (S_ISDIR(entry->mode))
		return mkdirat(folder, name, 0700) == 0 && fill_folder(walk, folder, name, entry);
	/* Make no link on the way to a protected path, which would then lead elsewhere. */
	if (S_ISLNK(entry->mode))
		return walk_protection(walk) == PROTECTION_BELOW ||
		       (symlinkat(entry->target, folder, name) == 0 &&
		        set_time_by_name(folder, entry));
	if (S_ISFIFO(entry->mode))
		return mkfifoat(folder, name, 0600) == 0 &&
		       fchmodat(folder, name, entry->mode & ALLPERMS, AT_SYMLINK_NOFOLLOW) == 0 &&
		       set_time_by_name(folder, entry);

	int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | WALK_OPEN_FLAGS, 0600);

	return fd >= 0 && write_file(walk, fd, entry);
}

/* Whether the existing file can stay. It has the entry's type, and is not a folder. */
static bool
keep(struct walk *walk, int folder, const struct stat *status, const struct entry *entry)
{
	if (S_ISREG(entry->mode))
		return entry_is_current(entry, status) || update_file(walk, folder, entry);
	if (S_ISLNK(entry->mode))
		return has_attributes(status, entry) && has_target(folder, entry);
	return has_attributes(status, entry) ||
	       (entry_mode(status) == entry->mode && status->st_nlink == 1 &&
	        set_time_by_name(folder, entry));
}

/* `entry` is NULL for a name that should not be there. */
static bool
match_name(struct walk *walk, int folder, const char *name, const struct entry *entry)
{
	struct stat status;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT && (!entry || create(walk, folder, entry));
	/* Sockets and devices are never stored, so they are not removed as extras. */
	if (!entry && !entry_is_storable(&status))
		return true;
	if (entry && (status.st_mode & S_IFMT) == (entry->mode & S_IFMT)) {
		if (S_ISDIR(entry->mode))
			return fill_folder(walk, folder, name, entry);
		if (keep(walk, folder, &status, entry))
			return true;
	}
	if (!remove_name(walk, folder, name))
		return errno == ENOTEMPTY && walk_protection(walk) == PROTECTION_BELOW;
	return !entry || create(walk, folder, entry);
}

static void
match_unless_protected(struct walk *walk, int folder, const char *name, const struct entry *entry)
{
	walk_enter(walk, name);
	if (walk_protection(walk) != PROTECTION_WHOLE && !match_name(walk, folder, name, entry))
		walk_fail(walk);
	walk_leave(walk);
}

/* Remove unwanted files first: they may use needed space, or a name in another case. */
static void
match_folder(struct walk *walk, int folder, const struct hash *tree)
{
	struct strlist names = {0};
	struct list_reader list;
	struct entry entry;

	if (walk_list(walk, folder, &names) && names.count > 0) {
		list_open(&list, walk->db, tree);

		bool has_entry = entry_next(&list, &entry);

		for (char **name = names.items; *name; name++) {
			while (has_entry && strcmp(entry.name, *name) < 0)
				has_entry = entry_next(&list, &entry);
			if (!walk->db->fault && (!has_entry || strcmp(entry.name, *name) != 0))
				match_unless_protected(walk, folder, *name, NULL);
		}
		list_close(&list);
	}
	strlist_free(&names);

	list_open(&list, walk->db, tree);
	while (entry_next(&list, &entry))
		match_unless_protected(walk, folder, entry.name, &entry);
	list_close(&list);
}

bool
restore_tree(struct database *db, const struct workspace *workspace, const struct hash *tree)
{
	struct walk walk;

	if (walk_begin(&walk, db, workspace, "restore"))
		match_folder(&walk, walk.top, tree);
	walk_end(&walk);
	return !db->fault;
}
