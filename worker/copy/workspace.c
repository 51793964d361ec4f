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

static char directory[PATH_MAX]; /* the source's working directory, or "" */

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

/* Not getcwd(3), which allocates for a folder that is out of reach. */
static bool
read_directory(char path[PATH_MAX])
{
	return syscall(SYS_getcwd, path, PATH_MAX) > 0 && path[0] == '/';
}

void
workspace_note_directory(void)
{
	if (!read_directory(directory))
		directory[0] = '\0';
}

/* An undo may have made the folder again that a cell had removed. If not, the copy stays put. */
static void
return_to_directory(void)
{
	char now[PATH_MAX];

	if (directory[0] && !read_directory(now) && chdir(directory) < 0)
		directory[0] = '\0';
}

static bool
move(const struct fd_parcel *parcel, const struct copy_order *order, struct buf *why)
{
	char cwd[PATH_MAX], same[2 * PATH_MAX];
	bool has_cwd = read_directory(cwd);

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

/* An isolated fork is in its sandbox already, at the root. */
bool
workspace_enter(const struct fd_parcel *parcel, const struct copy_order *order, uint32_t flags,
                struct buf *why)
{
	if (flags & JOB_ISOLATE)
		return privileges_drop(why) &&
		       (chdir(directory) == 0 || chdir(order->new_workspace) == 0 ||
		        fail(why, "cannot enter a fork's workspace: %m"));
	return_to_directory();
	return !order->new_workspace[0] || move(parcel, order, why);
}
