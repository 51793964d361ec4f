#include "worker/sandbox/entry.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/landlock.h"
#include "worker/pair.h"
#include "worker/sandbox/inherited.h"
#include "worker/sandbox/namespaces.h"
#include "worker/sandbox/privileges.h"

static bool
enter(int namespace, uint64_t key)
{
	return syscall(SYS_setns, namespace, 0, 0, 0, 0, key) == 0;
}

static bool
enter_owner(int namespace, uint64_t key)
{
	int owner = ioctl(namespace, NS_GET_USERNS);
	bool ok = owner >= 0 && enter(owner, key);

	fd_close(&owner);
	return ok;
}

/* The builder's user namespace gives the right to enter the rest. */
bool
entry_join(const struct fd_parcel *order, uint64_t key)
{
	bool ok = enter_owner(order->fds[NAMESPACE_PID], key);

	for (size_t i = NAMESPACE_PID; ok && i < MIN(order->count, NAMESPACE_LAST_PID); i++)
		ok = enter(order->fds[i], key);
	return ok;
}

/*
 * Only a child is born into a PID namespace, and only the orphan of such a child goes to that
 * namespace's first process. The two processes in between borrow the template's memory.
 */
/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
bool
entry_fork(const struct fd_parcel *order, uint64_t key)
{
	static volatile bool holds_locks;
	pid_t outer = vfork();

	if (outer < 0)
		pair_report_no_fork(order);
	/*
	 * The sandbox was killed during the fork(2) below, which had the C library's locks. Nobody
	 * will release those, so the template exits, and the supervisor starts another.
	 */
	if (outer != 0 && holds_locks)
		_exit(1);
	if (outer != 0)
		return false;
	if (!entry_join(order, key) || !enter_owner(order->fds[NAMESPACE_MOUNT], key)) {
		pair_report(order, "enter the sandbox");
		_exit(1);
	}

	pid_t inner = vfork();

	if (inner < 0)
		pair_report_no_fork(order);
	if (inner != 0)
		_exit(0);

	holds_locks = !__libc_single_threaded;

	/* The worker must not lead the session, or the keeper would take it for a copy's keeper. */
	pid_t parent = getpid(), worker = setsid() < 0 ? -1 : fork();

	holds_locks = false;
	if (worker < 0)
		pair_report_no_fork(order);
	if (worker != 0)
		_exit(0);
	pair_await_adoption(parent);
	return true;
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */

static bool
reopen_stdin(struct buf *why)
{
	int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
	bool ok =
	    (null >= 0 && dup2(null, STDIN_FILENO) >= 0) || fail(why, "cannot open /dev/null: %m");

	fd_close(&null);
	return ok;
}

static bool
confine(const struct launch *launch, const struct fd_parcel *order, uid_t uid, gid_t gid,
        struct buf *why)
{
	if (launch->isolation == ISOLATION_LANDLOCK)
		return landlock_enforce(order->count > LAUNCH_FDS ? order->fds[LAUNCH_FDS] : -1,
		                        why);
	return launch->isolation == ISOLATION_NONE ||
	       (namespaces_map_ids(uid, gid, why) && privileges_drop(why) && reopen_stdin(why) &&
	        inherited_reopen(why) && privileges_limit_tasks(launch->max_tasks, why) &&
	        (!launch->network || landlock_scope_sockets(why)));
}

enum error_code
entry_finish(const struct setup *setup, const struct fd_parcel *order, uid_t uid, gid_t gid,
             struct buf *why)
{
	const struct launch *launch = &setup->launch;

	if (!setup->is_direct && !confine(launch, order, uid, gid, why))
		return ERROR_SANDBOX_FAILED;

	char *workspace = launch_path(launch, FOLDER_WORKSPACE);
	const char *folder = launch->cwd ?: workspace;
	bool ok = chdir(folder) == 0 || fail(why, "cannot enter %s: %m", folder);

	free(workspace);
	return ok ? ERROR_NONE : ERROR_NOT_FOUND;
}
