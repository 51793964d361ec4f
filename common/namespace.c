#include "common/namespace.h"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "common/fd.h"

bool
namespace_enter(int namespace, int kind)
{
	int user = ioctl(namespace, NS_GET_USERNS);
	bool ok = user >= 0 && setns(user, CLONE_NEWUSER) == 0 && setns(namespace, kind) == 0;

	fd_close(&user);
	return ok;
}

bool
namespace_enter_mounts(int mounts)
{
	return namespace_enter(mounts, CLONE_NEWNS);
}
