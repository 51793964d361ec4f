#include "common/namespace.h"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "common/fd.h"

bool
namespace_enter_mounts(int mounts)
{
	int user = ioctl(mounts, NS_GET_USERNS);
	bool ok = user >= 0 && setns(user, CLONE_NEWUSER) == 0 && setns(mounts, CLONE_NEWNS) == 0;

	fd_close(&user);
	return ok;
}
