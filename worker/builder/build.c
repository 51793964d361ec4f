#include "worker/builder/build.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/mount_calls.h"
#include "worker/builder/folders.h"
#include "worker/builder/host.h"
#include "worker/builder/mounts.h"
#include "worker/builder/network.h"
#include "worker/builder/ruleset.h"
#include "worker/sandbox/namespaces.h"

pid_t
build_fork(enum isolation isolation)
{
	if (isolation != ISOLATION_NAMESPACES)
		return fork();
	return (pid_t)syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
}

static bool
add_handle(const char *path, struct fd_parcel *handles, struct buf *why)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		handles->fds[handles->count++] = fd;
	return fd >= 0 || fail(why, "cannot open %s: %m", path);
}

/*
 * A template has every capability over the namespaces that it enters. Copying the mounts into a
 * nested user namespace locks them, so that even then no cover can be moved or made writable.
 */
static bool
lock_mounts(struct buf *why)
{
	return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 || fail(why, "cannot make namespaces: %m");
}

static int
open_own_mounts(void *fd)
{
	*(int *)fd = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	return 0;
}

/*
 * Locks the mounts as lock_mounts() does, but stays in this user namespace, since Linux nests only
 * 32 of those and forks of forks would soon use them up. A child makes the nested copy, and the
 * mounts are still locked once they have been copied back.
 */
static bool
lock_mounts_in_place(struct buf *why)
{
	static _Alignas(16) char stack[64 * KIB];
	int locked = -1;
	pid_t child =
	    clone(open_own_mounts, stack + sizeof(stack),
	          CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_NEWUSER | CLONE_NEWNS, &locked);
	bool ok = (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL)) == child &&
	           setns(locked, CLONE_NEWNS) == 0 && unshare(CLONE_NEWNS) == 0) ||
	          fail(why, "cannot make namespaces: %m");

	fd_close(&locked);
	return ok;
}

/* The overlays go to their paths on the host, where the view expects them. */
static bool
attach_overlay(const struct launch *launch, enum overlay which, const char *name, const int **mount,
               struct buf *why)
{
	if (!(launch->overlays & which))
		return true;

	char *path = launch_host_path(launch, name);
	bool ok = sys_move_mount(*(*mount)++, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH) == 0 ||
	          fail(why, "cannot mount a fork's %s: %m", name);

	free(path);
	return ok;
}

static bool
build_namespaces(const struct setup *setup, int link, int documents, const int *overlays,
                 struct fd_parcel *handles, struct buf *why)
{
	const struct launch *launch = &setup->launch;
	bool has_proxy = launch->hosts.count > 0 && !launch->network;
	struct mounts_extras extras = {host_user_is_root(), documents,
	                               .add_files = has_proxy ? network_write_files : NULL};

	if (!namespaces_separate(launch->network, why) ||
	    (has_proxy && !network_listen(&launch->hosts, link, why)) ||
	    (setup->is_fork &&
	     !(attach_overlay(launch, OVERLAY_WORKSPACE, FOLDER_WORKSPACE, &overlays, why) &&
	       attach_overlay(launch, OVERLAY_HOME, FOLDER_HOME, &overlays, why))))
		return false;
	return mounts_build(launch, &setup->view, &extras, why) &&
	       (setup->is_fork ? lock_mounts_in_place(why) : lock_mounts(why)) &&
	       add_handle("/proc/self/ns/pid", handles, why) &&
	       add_handle("/proc/self/ns/mnt", handles, why) &&
	       add_handle("/proc/self/ns/ipc", handles, why) &&
	       (launch->network || add_handle("/proc/self/ns/net", handles, why));
}

enum error_code
build_sandbox(struct setup *setup, int link, int documents_socket, const int *overlays,
              struct fd_parcel *handles, struct buf *why)
{
	enum isolation isolation = setup->launch.isolation;
	int documents, ruleset;
	enum error_code code = folders_prepare(setup, link, documents_socket, &documents, why);

	if (code || isolation == ISOLATION_NONE)
		return code;
	host_complete_view(&setup->view, isolation == ISOLATION_NAMESPACES);
	if (isolation == ISOLATION_NAMESPACES)
		return build_namespaces(setup, link, documents, overlays, handles, why)
		           ? ERROR_NONE
		           : ERROR_SANDBOX_FAILED;
	if ((ruleset = ruleset_build(&setup->view, why)) < 0)
		return ERROR_SANDBOX_FAILED;
	handles->fds[handles->count++] = ruleset;
	return ERROR_NONE;
}
