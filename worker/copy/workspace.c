#include "worker/copy/workspace.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/mount_calls.h"
#include "common/path.h"
#include "protocol/launch.h"
#include "worker/sandbox/namespaces.h"
#include "worker/sandbox/privileges.h"

/* Only a new user namespace gives the right to mount, and the seccomp filter requires the key. */
static bool
mount_workspace(int tree, const char *path, uint64_t key, struct buf *why)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	if (syscall(SYS_unshare, CLONE_NEWUSER | CLONE_NEWNS, 0, 0, 0, 0, key) < 0)
		return fail(why, "cannot make namespaces for a fork: %m");
	return namespaces_map_ids(uid, gid, why) &&
	       (syscall(SYS_move_mount, tree, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH, key) ==
	            0 ||
	        fail(why, "cannot mount a fork's workspace: %m")) &&
	       privileges_drop(why);
}

bool
workspace_enter(const struct fd_parcel *parcel, const struct copy_order *order, struct buf *why)
{
	char cwd[PATH_MAX], same[2 * PATH_MAX];
	/* Not getcwd(3), which allocates for a folder that is out of reach. */
	bool has_cwd = syscall(SYS_getcwd, cwd, sizeof(cwd)) > 0 && cwd[0] == '/';

	if (parcel->count > LAUNCH_FDS &&
	    !mount_workspace(parcel->fds[LAUNCH_FDS], order->new_workspace, order->key, why))
		return false;
	if (has_cwd && !path_is_within(cwd, order->old_workspace))
		return true;
	snprintf(same, sizeof(same), "%s%s", order->new_workspace,
	         has_cwd ? cwd + strlen(order->old_workspace) : "");
	return chdir(same) == 0 || chdir(order->new_workspace) == 0 ||
	       fail(why, "cannot enter a fork's workspace: %m");
}
