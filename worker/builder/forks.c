#include "worker/builder/forks.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "common/log.h"
#include "protocol/errors.h"
#include "protocol/link.h"
#include "worker/builder/build.h"
#include "worker/builder/host.h"
#include "worker/builder/kernel.h"
#include "worker/sandbox/namespaces.h"

static noreturn void
give_up(const struct fd_parcel *parcel, const char *cause)
{
	link_report_failure(parcel->fds[BUILD_LINK], ERROR_LIMIT, cause);
	_exit(1);
}

static noreturn void
give_up_for_errno(const struct fd_parcel *parcel)
{
	struct buf why = {0};

	fail(&why, "cannot start a fork's sandbox: %m" SEE_RUNBOOK("out-of-resources"));
	give_up(parcel, buf_string(&why));
}

/* The PID namespace's owner gives the right to enter that. The kernel's own may lie deeper. */
static bool
enter_parent(int user, int pids)
{
	int owner = ioctl(pids, NS_GET_USERNS);
	struct stat outer, inner;

	return owner >= 0 && fstat(owner, &outer) == 0 && fstat(user, &inner) == 0 &&
	       setns(owner, CLONE_NEWUSER) == 0 && setns(pids, CLONE_NEWPID) == 0 &&
	       (file_is_same(&outer, &inner) || setns(user, CLONE_NEWUSER) == 0);
}

/* In the parent's PID namespace. Exits at once, so that its first keeper adopts the child. */
static noreturn void
start_keeper(struct fd_parcel *parcel, struct setup *setup)
{
	pid_t keeper = build_fork(ISOLATION_NAMESPACES);

	if (keeper < 0)
		give_up_for_errno(parcel);
	if (keeper > 0)
		_exit(0);
	kernel_launch(parcel, setup);
}

/* Ids can be mapped only while the process is dumpable, and so before any cell can see it. */
static noreturn void
build(struct fd_parcel *parcel)
{
	const int *parent = parcel->fds + parcel->count - PARENT_FDS;
	struct buf why = {0};
	struct setup setup;

	if (!setup_read(parcel->fds[BUILD_SETUP], &setup) || !setup.is_fork)
		fatal("the supervisor is of another version");
	if (!enter_parent(parent[PARENT_USER_NAMESPACE], parent[PARENT_PID_NAMESPACE]))
		give_up_for_errno(parcel);
	if (!namespaces_enter_user(0, &why))
		give_up(parcel, buf_string(&why));
	parcel->count -= PARENT_FDS;

	pid_t child = prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NAME, KEEPER_NAME) == 0 &&
	                      signal(SIGCHLD, SIG_DFL) != SIG_ERR
	                  ? fork()
	                  : -1;

	if (child < 0)
		give_up_for_errno(parcel);
	if (child == 0)
		start_keeper(parcel, &setup);
	closefrom(0);
	_exit(TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) < 0);
}

noreturn void
forks_run(int socket)
{
	struct fd_parcel parcel;

	host_survey(true);
	/* Keepers report over their links, so their exit statuses are not needed. */
	if (prctl(PR_SET_NAME, BUILDER_NAME) < 0 || chdir("/") < 0 ||
	    signal(SIGCHLD, SIG_IGN) == SIG_ERR)
		fatal("cannot start the builder: %m");
	while (fd_receive(socket, &(char){0}, 1, &parcel) > 0) {
		pid_t child = parcel.count >= BUILD_MORE + PARENT_FDS ? fork() : 1;

		if (child == 0)
			build(&parcel);
		if (child < 0)
			link_report_failure(
			    parcel.fds[BUILD_LINK], ERROR_LIMIT,
			    "cannot start a fork's sandbox" SEE_RUNBOOK("out-of-resources"));
		fd_parcel_close(&parcel);
	}
	_exit(0);
}
