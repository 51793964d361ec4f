#include "worker/copy/journals.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/macros.h"
#include "worker/interpose.h"

#define MAX_STALE_DATABASES 1024
#define DELETED " (deleted)"

/* Each slot is a descriptor plus one, or 0. Any thread may read them. */
static atomic_int databases[MAX_STALE_DATABASES];
static atomic_size_t count;
static atomic_bool are_writers[MAX_STALE_DATABASES];
static struct timespec known_until[MAX_STALE_DATABASES];
static bool has_pending;

bool
journals_belongs(const char *journal, const char *database)
{
	size_t len = strlen(database);

	return strncmp(journal, database, len) == 0 &&
	       (journal[len] == '.' || journal[len] == '-') && !strchr(journal + len, '/');
}

static int
open_parent(int folder, const char *path, int flags)
{
	char parent[PATH_MAX];

	snprintf(parent, sizeof(parent), "%.*s.", (int)(basename(path) - path), path);
	return openat(folder, parent, flags | O_DIRECTORY | O_CLOEXEC);
}

bool
journals_changed_since(const char *database, const struct timespec *time)
{
	alignas(struct dirent64) char entries[2 * KIB];
	int folder = open_parent(AT_FDCWD, database, O_RDONLY);
	struct stat status;
	bool found = false;

	for (ssize_t got; !found && (got = getdents64(folder, entries, sizeof(entries))) > 0;) {
		for (ssize_t at = 0; !found && at < got;) {
			const struct dirent64 *entry = (void *)(entries + at);

			found = journals_belongs(entry->d_name, basename(database)) &&
			        fstatat(folder, entry->d_name, &status, 0) == 0 &&
			        S_ISREG(status.st_mode) && clock_is_later(&status.st_mtim, time);
			at += entry->d_reclen;
		}
	}
	fd_close(&folder);
	return found;
}

static bool
have_same_parent(int folder, const char *path, const char *database)
{
	int parents[] = {open_parent(folder, path, O_PATH),
	                 open_parent(AT_FDCWD, database, O_PATH)};
	struct stat one, other;
	bool are_same = fstat(parents[0], &one) == 0 && fstat(parents[1], &other) == 0 &&
	                file_is_same(&one, &other);

	fd_close(&parents[0]);
	fd_close(&parents[1]);
	return are_same;
}

/* Once the stale descriptor has been closed, frees the slot and returns false. */
static bool
read_database(atomic_int *slot, char path[PATH_MAX])
{
	int taken = *slot, flags = taken ? fcntl(taken - 1, F_GETFL) : -1;
	ssize_t len =
	    flags >= 0 && flags & O_PATH ? readlink(FD_PATH(taken - 1), path, PATH_MAX - 1) : -1;

	if (len < 0) {
		atomic_compare_exchange_strong(slot, &taken, 0);
		return false;
	}
	path[len] = '\0';
	if ((size_t)len > strlen(DELETED) && strcmp(path + len - strlen(DELETED), DELETED) == 0)
		path[len - strlen(DELETED)] = '\0';
	return true;
}

static bool
is_refused(int folder, const char *path)
{
	char database[PATH_MAX];
	int saved_errno = errno;

	for (size_t i = 0; path && i < count; i++) {
		if (are_writers[i] && read_database(&databases[i], database) &&
		    journals_belongs(basename(path), basename(database)) &&
		    have_same_parent(folder, path, database)) {
			errno = ESTALE;
			return true;
		}
	}
	errno = saved_errno;
	return false;
}

static int
open_with(int folder, const char *path, int flags, va_list rest)
{
	mode_t mode =
	    flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;

	return flags & (O_ACCMODE | O_CREAT | O_TRUNC) && is_refused(folder, path)
	           ? -1
	           : openat(folder, path, flags, mode);
}

static int
guarded_open(const char *path, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);
	int fd = open_with(AT_FDCWD, path, flags, rest);
	va_end(rest);
	return fd;
}

static int
guarded_openat(int folder, const char *path, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);
	int fd = open_with(folder, path, flags, rest);
	va_end(rest);
	return fd;
}

static FILE *
guarded_fopen(const char *path, const char *mode)
{
	return strpbrk(mode, "wa+") && is_refused(AT_FDCWD, path) ? NULL : fopen(path, mode);
}

static int
guarded_unlink(const char *path)
{
	return is_refused(AT_FDCWD, path) ? -1 : unlink(path);
}

static int
guarded_remove(const char *path)
{
	return is_refused(AT_FDCWD, path) ? -1 : remove(path);
}

static int
guarded_rename(const char *from, const char *to)
{
	return is_refused(AT_FDCWD, from) || is_refused(AT_FDCWD, to) ? -1 : rename(from, to);
}

bool
journals_note_stale(int fd, bool is_writer, const struct timespec *time)
{
	size_t slot = 0;

	while (slot < count && databases[slot] && databases[slot] != fd + 1)
		slot++;
	if (slot == MAX_STALE_DATABASES) {
		errno = EMFILE;
		return false;
	}
	are_writers[slot] = is_writer;
	databases[slot] = fd + 1;
	known_until[slot] = *time;
	count = MAX(count, slot + 1);
	has_pending |= is_writer;
	return true;
}

static bool
has_changed_since(const char *database, const struct timespec *time)
{
	struct stat status;

	return stat(database, &status) < 0 || clock_is_later(&status.st_mtim, time) ||
	       journals_changed_since(database, time);
}

void
journals_list_stale(struct names *names, bool only_changed)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < count; i++)
		if (read_database(&databases[i], path) &&
		    (!only_changed || has_changed_since(path, &known_until[i])))
			names_add(names, path);
}

bool
journals_enforce(void)
{
	static const struct interposition guards[] = {
	    {"open", guarded_open},
	    {"openat", guarded_openat},
	    {"fopen", guarded_fopen},
	    {"unlink", guarded_unlink},
	    {"remove", guarded_remove},
	    {"rename", guarded_rename},
	    {0},
	};
	bool is_due = has_pending;

	has_pending = false;
	return !is_due || interpose_all(guards);
}
