#include "worker/copy/inodes.h"

#include <fcntl.h>

#include "common/macros.h"
#include "worker/copy/pages.h"
#include "worker/interpose.h"

struct exchange {
	dev_t devices[2];
	ino_t inodes[2];
};

/* Grows only while the process has no other thread. */
static struct pages exchanges;
static bool has_pending;

bool
inodes_exchange(const struct stat *old, const struct stat *moved)
{
	struct exchange exchange = {{old->st_dev, moved->st_dev}, {old->st_ino, moved->st_ino}};

	has_pending = true;
	return pages_add(&exchanges, &exchange, sizeof(exchange));
}

bool
inodes_renumber(const struct stat *file)
{
	return inodes_exchange(
	    file, &(struct stat){.st_dev = file->st_dev, .st_ino = ~(ino_t)exchanges.len});
}

/* Applies the newest exchange first, so that a fork of a fork gets the original number. */
static int
renumber(int result, struct stat *status)
{
	const struct exchange *all = (void *)exchanges.data;

	for (size_t i = exchanges.len / sizeof(*all); result == 0 && i-- > 0;) {
		int side =
		    status->st_dev == all[i].devices[1] && status->st_ino == all[i].inodes[1];

		if (status->st_dev == all[i].devices[side] &&
		    status->st_ino == all[i].inodes[side]) {
			status->st_dev = all[i].devices[!side];
			status->st_ino = all[i].inodes[!side];
		}
	}
	return result;
}

static int
new_fstatat(int folder, const char *path, struct stat *status, int flags)
{
	return renumber(fstatat(folder, path, status, flags), status);
}

static int
new_stat(const char *path, struct stat *status)
{
	return renumber(stat(path, status), status);
}

static int
new_lstat(const char *path, struct stat *status)
{
	return renumber(lstat(path, status), status);
}

static int
new_fstat(int fd, struct stat *status)
{
	return renumber(fstat(fd, status), status);
}

/* Libraries built for glibc before 2.33, as most wheels are, call these versions. */

static int
old_fstatat(int version UNUSED, int folder, const char *path, struct stat *status, int flags)
{
	return new_fstatat(folder, path, status, flags);
}

static int
old_stat(int version UNUSED, const char *path, struct stat *status)
{
	return new_stat(path, status);
}

static int
old_lstat(int version UNUSED, const char *path, struct stat *status)
{
	return new_lstat(path, status);
}

static int
old_fstat(int version UNUSED, int fd, struct stat *status)
{
	return new_fstat(fd, status);
}

bool
inodes_enforce(void)
{
	static const struct interposition renumbered[] = {
	    {"stat", new_stat},       {"lstat", new_lstat},        {"fstat", new_fstat},
	    {"fstatat", new_fstatat}, {"__xstat", old_stat},       {"__lxstat", old_lstat},
	    {"__fxstat", old_fstat},  {"__fxstatat", old_fstatat}, {0},
	};
	bool is_due = has_pending;

	has_pending = false;
	return !is_due || interpose_all(renumbered);
}
