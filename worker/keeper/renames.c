#include "worker/keeper/renames.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/random.h"
#include "common/strlist.h"
#include "common/tree_copy.h"
#include "worker/sandbox/rename_filter.h"

/* How often a folder is emptied while somebody keeps adding files to it. */
#define MAX_SWEEPS 8

/* A rename or a mount anywhere on the machine fails a confined lookup that passes a "..". */
#define MAX_LOOKUPS 100000

/*
 * What a walk does to each file. An overlay cannot even exchange a folder that has a part in a
 * lower layer, so no single call can replace one. Instead the old folder stays whole until a new
 * one with links to all its files has the new name. A kill may leave spare links, but never splits
 * a folder.
 */
enum pass {
	COPY_UP, /* takes most of the time, and leaves nothing to see */
	LINK,
	MOVE, /* also brings along what has been added or replaced since LINK */
	REMOVE,
};

/* One of a call's two paths. */
struct operand {
	int folder; /* or -1 */
	const char *name;
	char path[2 * PATH_MAX];
};

static int
rename_at(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
	return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags,
	                    RENAME_UNFILTERED);
}

static bool
read_string(pid_t pid, uintptr_t address, char text[PATH_MAX])
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	struct iovec local = {text, PATH_MAX}, remote = {(void *)address, PATH_MAX};
	ssize_t len = process_vm_readv(pid, &local, 1, &remote, 1, 0);

	return len > 0 && memchr(text, '\0', len) && text[0];
}

/* Finds the first or second path as the caller would, within the caller's own root. */
static bool
resolve(const struct seccomp_notif *call, int which, struct operand *operand)
{
	bool has_folders = true;
#ifdef SYS_rename
	has_folders = call->data.nr != SYS_rename;
#endif
	const __u64 *args = call->data.args + (has_folders ? 2 * which : which);
	int start = has_folders ? (int)*args++ : AT_FDCWD;
	char link[64], given[PATH_MAX], *slash;
	ssize_t len = 0;

	operand->folder = -1;
	snprintf(link, sizeof(link), start == AT_FDCWD ? "/proc/%u/cwd" : "/proc/%u/fd/%d",
	         call->pid, start);
	if (!read_string((pid_t)call->pid, *args, given) ||
	    (given[0] != '/' && (len = readlink(link, operand->path, PATH_MAX - 1)) < 0))
		return false;
	len += snprintf(operand->path + len, PATH_MAX + 1, "/%s", given);
	while (len > 1 && operand->path[len - 1] == '/')
		operand->path[--len] = '\0';
	slash = strrchr(operand->path, '/');
	*slash = '\0';
	operand->name = slash + 1;
	snprintf(link, sizeof(link), "/proc/%u/root", call->pid);

	struct open_how how = {O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
	int root = open(link, O_PATH | O_DIRECTORY | O_CLOEXEC), lookups = 0;

	if (root < 0)
		return false;
	do
		operand->folder = (int)syscall(SYS_openat2, root, operand->path, &how, sizeof(how));
	while (operand->folder < 0 && errno == EAGAIN && ++lookups < MAX_LOOKUPS);
	fd_close(&root);
	return operand->folder >= 0;
}

static bool
is_folder_in_overlay(const struct operand *operand)
{
	struct statfs disk;
	struct stat status;

	return fstatat(operand->folder, operand->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISDIR(status.st_mode) && fstatfs(operand->folder, &disk) == 0 &&
	       disk.f_type == OVERLAYFS_SUPER_MAGIC;
}

static bool
are_on_one_mount(int one, int other)
{
	struct statx a, b;

	return statx(one, "", AT_EMPTY_PATH, STATX_MNT_ID, &a) == 0 &&
	       statx(other, "", AT_EMPTY_PATH, STATX_MNT_ID, &b) == 0 &&
	       a.stx_mnt_id == b.stx_mnt_id;
}

static bool
list_names(int folder, struct strlist *names)
{
	return file_list_and_close(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), names);
}

/* Opens a folder that is no mount, and gives its owner all rights until leave(). */
static int
enter(int parent, const char *name, struct stat *status)
{
	int fd = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd >= 0 && (!are_on_one_mount(fd, parent) || fstat(fd, status) < 0 ||
	                chmod(FD_PATH(fd), status->st_mode | S_IRWXU) < 0))
		fd_close(&fd);
	return fd;
}

static bool
leave(int fd, const struct stat *status)
{
	bool ok = fd >= 0 && chmod(FD_PATH(fd), status->st_mode) == 0 &&
	          utimensat(AT_FDCWD, FD_PATH(fd),
	                    (struct timespec[]){status->st_atim, status->st_mtim}, 0) == 0;

	fd_close(&fd);
	return ok;
}

/* Linux gives no write lease on such a file. Closing ends the lease. */
static bool
is_open_elsewhere(int folder, const char *name)
{
	int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	bool is_open = fd >= 0 && fcntl(fd, F_SETLEASE, F_WRLCK) < 0 && errno == EAGAIN;

	fd_close(&fd);
	return is_open;
}

/*
 * An overlay cannot rename a file onto its own link, so one of the two is removed. That is the old
 * one, unless the file is open: its descriptors' paths and locks go with the old link.
 */
static bool
move_file(int from, int to, const char *name, const struct stat *status)
{
	bool is_linked =
	    status->st_nlink > 1 && fstatat(to, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;

	if (is_linked && !(S_ISREG(status->st_mode) && is_open_elsewhere(from, name)))
		return unlinkat(from, name, 0) == 0;
	return (!is_linked || unlinkat(to, name, 0) == 0) &&
	       rename_at(from, name, to, name, 0) == 0;
}

static bool walk_folder(enum pass pass, int from_parent, const char *name, int to_parent,
                        const char *new_name, unsigned depth);

static bool
walk_entry(enum pass pass, int from, int to, const char *name, unsigned depth)
{
	struct stat status;

	if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (S_ISDIR(status.st_mode))
		return walk_folder(pass, from, name, to, name, depth + 1);
	if (pass == COPY_UP)
		return utimensat(from, name,
		                 (struct timespec[]){status.st_atim, {.tv_nsec = UTIME_OMIT}},
		                 AT_SYMLINK_NOFOLLOW) == 0;
	if (pass == LINK)
		return linkat(from, name, to, name, 0) == 0;
	return pass == MOVE ? move_file(from, to, name, &status) : unlinkat(from, name, 0) == 0;
}

static bool
walk_contents(enum pass pass, int from, int to, unsigned depth)
{
	struct strlist names = {0};
	bool ok = list_names(from, &names);

	for (size_t i = 0; ok && i < names.count; i++)
		ok = walk_entry(pass, from, to, names.items[i], depth) || errno == ENOENT;
	strlist_free(&names);
	return ok;
}

/* Only LINK and MOVE have a second folder. */
static bool
walk_folder(enum pass pass, int from_parent, const char *name, int to_parent, const char *new_name,
            unsigned depth)
{
	struct stat status = {0};

	/* So that a refusal here is never taken for a file that has gone. */
	errno = EXDEV;

	int from = depth <= TREE_MAX_DEPTH ? enter(from_parent, name, &status) : -1, to = -1;
	bool ok = from >= 0, is_gone = false;

	if (ok && (pass == LINK || pass == MOVE))
		ok = (mkdirat(to_parent, new_name, 0700) == 0 ||
		      (pass == MOVE && errno == EEXIST)) &&
		     (to = enter(to_parent, new_name, &(struct stat){0})) >= 0;
	ok = ok && walk_contents(pass, from, to, depth);
	for (int sweeps = 1; ok && !is_gone && (pass == MOVE || pass == REMOVE); sweeps++) {
		is_gone = unlinkat(from_parent, name, AT_REMOVEDIR) == 0;
		ok = is_gone || (errno == ENOTEMPTY && sweeps < MAX_SWEEPS &&
		                 walk_contents(pass, from, to, depth));
	}
	if (to >= 0)
		ok &= leave(to, &status);
	if (from >= 0 && !is_gone)
		ok &= leave(from, &status);
	else
		fd_close(&from);
	return ok;
}

static bool
walk(enum pass pass, int from_parent, const char *name, int to_parent, const char *new_name)
{
	return walk_folder(pass, from_parent, name, to_parent, new_name, 0);
}

static bool
is_waiting(int listener, const struct seccomp_notif *call)
{
	return ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

/* Makes a folder of links that lies wholly in the upper layer. Returns its name, for free(3). */
static char *
make_twin(const struct operand *from, int parent)
{
	char id[17];

	random_hex(id, sizeof(id));

	char *name = xasprintf(".cellar-renaming-%s", id);

	if (walk(COPY_UP, from->folder, from->name, -1, NULL) &&
	    walk(LINK, from->folder, from->name, parent, name))
		return name;
	(void)walk(REMOVE, parent, name, -1, NULL);
	free(name);
	return NULL;
}

static bool
has_entries(const struct operand *operand)
{
	int fd =
	    openat(operand->folder, operand->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct strlist names = {0};
	bool has = fd >= 0 && list_names(fd, &names) && names.count > 0;

	strlist_free(&names);
	fd_close(&fd);
	return has;
}

/* Returns 0, or an errno for the caller. */
static int
rename_by_links(int listener, const struct seccomp_notif *call, const struct operand *from,
                const struct operand *to, unsigned flags)
{
	if (has_entries(to))
		return ENOTEMPTY;

	char *twin = make_twin(from, to->folder);
	int error = 0;

	if (!twin)
		return EXDEV;
	if (!is_waiting(listener, call) ||
	    rename_at(to->folder, twin, to->folder, to->name, flags) < 0) {
		error = errno;
		(void)walk(REMOVE, to->folder, twin, -1, NULL);
	} else if (!walk(MOVE, from->folder, from->name, to->folder, to->name)) {
		error = errno ?: EIO;
	}
	free(twin);
	return error;
}

/* For an exchange, which has no free name to go to. The twin takes the folder's own name. */
static void
move_up(const struct operand *operand)
{
	int parent = operand->folder;
	char *twin = is_folder_in_overlay(operand) ? make_twin(operand, parent) : NULL;

	if (twin && (!walk(MOVE, parent, operand->name, parent, twin) ||
	             rename_at(parent, twin, parent, operand->name, 0) < 0))
		(void)walk(MOVE, parent, twin, parent, operand->name);
	free(twin);
}

/* With EXDEV the call goes on to Linux. If the caller has died, there is nobody to tell. */
static void
answer(int listener, const struct seccomp_notif *call, int error)
{
	struct seccomp_notif_resp response = {.id = call->id};

	if (error == EXDEV)
		response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	else
		response.error = -error;
	(void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

/* Only an attempt tells whether a folder has a part in a lower layer. */
static void
rename_folder(int listener, const struct seccomp_notif *call, const struct operand *from,
              const struct operand *to)
{
	unsigned flags = call->data.nr == SYS_renameat2 ? (unsigned)call->data.args[4] : 0;
	bool is_done = rename_at(from->folder, from->name, to->folder, to->name, flags) == 0;
	pid_t child = !is_done && errno == EXDEV ? fork() : -1;
	int error = EXDEV;

	if (child < 0)
		answer(listener, call, is_done ? 0 : EXDEV);
	if (child != 0)
		return;

	/*
	 * As a session's leader with a keeper's name, the child outlasts the death of a kernel.
	 * SIGIO comes if a file is opened during a lease.
	 */
	bool is_ready = setsid() >= 0 && signal(SIGIO, SIG_IGN) != SIG_ERR;

	if (is_ready && flags & RENAME_EXCHANGE) {
		move_up(from);
		move_up(to);
	} else if (is_ready) {
		error = rename_by_links(listener, call, from, to, flags);
	}
	answer(listener, call, error);
	_exit(0);
}

void
renames_serve(int listener)
{
	struct operand from = {.folder = -1}, to = {.folder = -1};
	struct seccomp_notif call = {0};

	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return;
	/* The last check proves that the pid has named the caller throughout. */
	if (resolve(&call, 0, &from) && is_folder_in_overlay(&from) && resolve(&call, 1, &to) &&
	    are_on_one_mount(from.folder, to.folder) && is_waiting(listener, &call))
		rename_folder(listener, &call, &from, &to);
	else
		answer(listener, &call, EXDEV);
	fd_close(&from.folder);
	fd_close(&to.folder);
}
