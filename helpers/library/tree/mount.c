#include "helpers/library/tree/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/log.h"
#include "common/mount_calls.h"
#include "common/own_files.h"
#include "helpers/library/tree/operations.h"
#include "helpers/library/tree/source.h"

#define DEVICE "/dev/fuse"

static bool
set_number(int context, const char *key, unsigned value)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", value);
	return sys_fsconfig(context, FSCONFIG_SET_STRING, key, text, 0) == 0;
}

int
mount_make(int *device)
{
	int context = -1, tree = -1;

	if (access(DEVICE, R_OK | W_OK) < 0)
		return -1;
	/* The device has to be opened in the user namespace that the mount is to belong to. */
	own_files();
	if (unshare(CLONE_NEWNS) == 0 &&
	    (*device = open(DEVICE, O_RDWR | O_NONBLOCK | O_CLOEXEC)) >= 0 &&
	    (context = sys_fsopen("fuse", FSOPEN_CLOEXEC)) >= 0 &&
	    set_number(context, "fd", *device) && set_number(context, "user_id", geteuid()) &&
	    set_number(context, "group_id", getegid()) &&
	    sys_fsconfig(context, FSCONFIG_SET_STRING, "rootmode", "40000", 0) == 0 &&
	    sys_fsconfig(context, FSCONFIG_SET_STRING, "source", "cellar", 0) == 0 &&
	    sys_fsconfig(context, FSCONFIG_SET_FLAG, "ro", NULL, 0) == 0 &&
	    sys_fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		tree = sys_fsmount(context, FSMOUNT_CLOEXEC,
		                   MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
		                       MOUNT_ATTR_NOEXEC);
	fd_close(&context);
	if (tree < 0)
		fd_close(device);
	return tree;
}

void
mount_serve(int device)
{
	struct fuse_args args = FUSE_ARGS_INIT(1, (char *[]){"library-tree"});
	struct fuse_session *session =
	    fuse_session_new(&args, &operations, sizeof(operations), NULL);
	struct fuse_buf request = {0};
	char name[32];

	/* This is how libfuse is given a device that is mounted already. */
	snprintf(name, sizeof(name), "/dev/fd/%d", device);
	if (!session || fuse_session_mount(session, name) != 0)
		fatal("cannot start a FUSE session");
	while (!fuse_session_exited(session)) {
		if (!source_wait(device))
			continue;
		int got = fuse_session_receive_buf(session, &request);

		if (got > 0)
			fuse_session_process_buf(session, &request);
		else if (got != -EAGAIN && got != -EINTR)
			break;
	}
	free(request.mem);
	operations_end();
	fuse_session_destroy(session);
	fuse_opt_free_args(&args);
}
