#include "common/own_files.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"

static bool
write_setting(const char *path, char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool ok = fd >= 0 && fd_write_all(fd, text, strlen(text));

	fd_close(&fd);
	free(text);
	return ok;
}

bool
own_files(void)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	if (unshare(CLONE_NEWUSER) < 0)
		return false;
	/* If the mapping fails, the process keeps the access that it had before. */
	(void)(write_setting("/proc/self/setgroups", xstrdup("deny")) &&
	       write_setting("/proc/self/uid_map", xasprintf("%u %u 1", uid, uid)) &&
	       write_setting("/proc/self/gid_map", xasprintf("%u %u 1", gid, gid)));
	return true;
}
