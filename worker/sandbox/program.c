#include "worker/sandbox/program.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/mount_calls.h"
#include "common/spawn.h"
#include "common/strlist.h"

#define SELF "/proc/self/exe"

/* More than execve(2) accepts. */
#define MAX_STRINGS_BYTES (8 * MIB)

/* Runs in a child, since there is no way back out of a user namespace. Sends errno, or the tree. */
static bool
send_read_only_root(int socket)
{
	struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
	int tree = unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0
	               ? sys_open_tree(AT_FDCWD, "/", AT_RECURSIVE | OPEN_TREE_CLONE)
	               : -1;
	bool ok =
	    tree >= 0 && sys_mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &read_only) == 0;

	return fd_send(socket, &(int){errno}, sizeof(int), &(struct fd_parcel){{tree}, ok}) > 0;
}

static bool
open_read_only_root(int slot, struct buf *why)
{
	struct fd_parcel parcel = {0};
	int pair[2] = {-1, -1}, cause = ECHILD;
	pid_t child =
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 ? fork() : -1;

	if (child == 0)
		_exit(send_read_only_root(pair[1]) ? 0 : 1);
	fd_close(&pair[1]);
	if (child < 0 || fd_receive(pair[0], &cause, sizeof(cause), &parcel) < 0)
		cause = errno;
	if (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) < 0 && errno != ECHILD)
		fd_parcel_close(&parcel);
	errno = cause;
	bool ok = (parcel.count == 1 && dup2(parcel.fds[0], slot) == slot) ||
	          fail(why, "cannot make a read-only mount to run from: %m");

	fd_parcel_close(&parcel);
	fd_close(&pair[0]);
	return ok;
}

/* Not strlist_split(), since an argument may be empty. */
static bool
read_strings(const char *path, struct strlist *strings, struct buf *why)
{
	struct buf text = {0};
	bool ok =
	    file_read(path, MAX_STRINGS_BYTES, &text) || fail(why, "cannot read %s: %m", path);

	for (size_t at = 0; ok && at < text.len; at += strlen(text.data + at) + 1)
		strlist_add(strings, buf_string(&text) + at);
	buf_free(&text);
	return ok;
}

/* Returns only if it fails. */
static void
run_again(int root, const struct stat *program, struct buf *why)
{
	struct strlist argv = {0}, env = {0};
	char *path = realpath(SELF, NULL);
	struct stat found;

	if (!path || fstatat(root, path + 1, &found, 0) < 0) {
		fail(why, "cannot find the running program: %m");
	} else if (!file_is_same(&found, program)) {
		fail(why, "%s has been replaced since it started", path);
	} else if (read_strings("/proc/self/cmdline", &argv, why) &&
	           read_strings("/proc/self/environ", &env, why)) {
		if (spawn_reset_signals())
			syscall(SYS_execveat, root, path + 1, argv.items, env.items, 0);
		fail(why, "cannot run %s from a read-only mount: %m", path);
	}
	strlist_free(&argv);
	strlist_free(&env);
	free(path);
}

bool
program_protect(int slot, struct buf *why)
{
	struct stat program, held;
	struct statvfs mount;

	if (stat(SELF, &program) < 0 || statvfs(SELF, &mount) < 0 || fstat(slot, &held) < 0)
		return fail(why, "cannot examine the running program: %m");
	if ((mount.f_flag & ST_RDONLY) || (program.st_uid != geteuid() && access(SELF, W_OK) < 0))
		return true;
	if (S_ISDIR(held.st_mode))
		return fail(why, "the program has left its read-only mount");
	if (open_read_only_root(slot, why))
		run_again(slot, &program, why);
	return false;
}
