#include "worker/keeper/renames.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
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
#include "common/strlist.h"
#include "common/tree_copy.h"
#include "worker/sandbox/rename_filter.h"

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
	int root = open(link, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (root >= 0)
		operand->folder = (int)syscall(SYS_openat2, root, operand->path, &how, sizeof(how));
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
	int own = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = own < 0 ? NULL : fdopendir(own);

	for (const struct dirent *entry; listing && (errno = 0, entry = readdir(listing));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			strlist_add(names, entry->d_name);

	bool ok = listing && errno == 0;

	if (listing)
		closedir(listing);
	else
		fd_close(&own);
	return ok;
}

static bool move_folder(int from_parent, const char *name, int to_parent, const char *new_name,
                        unsigned depth);

/* Renaming a file copies it up. A folder cannot go to another parent if it is read-only. */
static bool
move_entry(int from, int to, const char *name, unsigned depth)
{
	return rename_at(from, name, to, name, RENAME_NOREPLACE) == 0 || errno == ENOENT ||
	       ((errno == EXDEV || errno == EACCES) &&
	        move_folder(from, name, to, name, depth + 1));
}

/* Whatever was moved goes back if the rest cannot follow. */
static bool
move_contents(int from, int to, unsigned depth)
{
	struct strlist names = {0};
	bool ok = list_names(from, &names);
	size_t moved = 0;

	while (ok && moved < names.count)
		moved += ok = move_entry(from, to, names.items[moved], depth);
	while (!ok && moved-- > 0)
		(void)move_entry(to, from, names.items[moved], depth);
	strlist_free(&names);
	return ok;
}

static bool
move_folder(int from_parent, const char *name, int to_parent, const char *new_name, unsigned depth)
{
	int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	int from = openat(from_parent, name, flags), to = -1;
	struct stat status;
	bool is_made = from >= 0 && depth <= TREE_MAX_DEPTH &&
	               are_on_one_mount(from, from_parent) && fstat(from, &status) == 0 &&
	               mkdirat(to_parent, new_name, 0700) == 0;
	bool is_open = is_made && (to = openat(to_parent, new_name, flags)) >= 0 &&
	               fchmod(from, status.st_mode | S_IRWXU) == 0;
	bool ok = is_open && move_contents(from, to, depth);

	/* Somebody has added a file meanwhile. */
	if (ok && !(ok = unlinkat(from_parent, name, AT_REMOVEDIR) == 0))
		(void)move_contents(to, from, depth);
	if (is_open && fchmod(ok ? to : from, status.st_mode) == 0)
		(void)futimens(ok ? to : from, (struct timespec[]){status.st_atim, status.st_mtim});
	if (is_made && !ok)
		(void)unlinkat(to_parent, new_name, AT_REMOVEDIR);
	fd_close(&from);
	fd_close(&to);
	return ok;
}

/* Replaces a folder with one of the same name and contents that lies wholly in the upper layer. */
static void
move_up(const struct operand *operand)
{
	char *temporary = xasprintf(".cellar-renaming-%d", getpid());

	if (move_folder(operand->folder, operand->name, operand->folder, temporary, 0))
		(void)rename_at(operand->folder, temporary, operand->folder, operand->name, 0);
	free(temporary);
}

/* If the caller has died meanwhile, there is nobody to tell. */
static void
answer(int listener, const struct seccomp_notif *call, bool is_done)
{
	(void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
	            &(struct seccomp_notif_resp){
	                call->id, .flags = is_done ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}

/* Only an attempt tells whether a folder has a part in a lower layer. */
static void
rename_folder(int listener, const struct seccomp_notif *call, const struct operand *from,
              const struct operand *to)
{
	unsigned flags = call->data.nr == SYS_renameat2 ? (unsigned)call->data.args[4] : 0;
	bool is_done = rename_at(from->folder, from->name, to->folder, to->name, flags) == 0;
	pid_t child = !is_done && errno == EXDEV ? fork() : -1;

	if (child < 0)
		answer(listener, call, is_done);
	if (child != 0)
		return;
	/* As a session's leader with a keeper's name, the child outlasts the death of a kernel. */
	if (setsid() >= 0)
		move_up(from);
	if (flags & RENAME_EXCHANGE)
		move_up(to);
	answer(listener, call, false);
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
	    are_on_one_mount(from.folder, to.folder) &&
	    ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) == 0)
		rename_folder(listener, &call, &from, &to);
	else
		answer(listener, &call, false);
	fd_close(&from.folder);
	fd_close(&to.folder);
}
