#include "common/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdnoreturn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/namespace.h"

static struct rlimit inherited_file_limit;

bool
spawn_raise_file_limit(void)
{
	if (getrlimit(RLIMIT_NOFILE, &inherited_file_limit) < 0)
		return false;
	rlim_t most = inherited_file_limit.rlim_max;
	return setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most}) == 0;
}

static bool
restore_file_limit(void)
{
	return inherited_file_limit.rlim_max == 0 ||
	       setrlimit(RLIMIT_NOFILE, &inherited_file_limit) == 0;
}

bool
spawn_reset_signals(void)
{
	sigset_t none;

	/* EINVAL is for the signals that cannot be changed. */
	for (int number = 1; number < NSIG; number++)
		if (signal(number, SIG_DFL) == SIG_ERR && errno != EINVAL)
			return false;
	return sigemptyset(&none) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

/* Tells the parent through `report`, which a successful exec closes, why it failed. */
static noreturn void
become(const struct spawn *how, pid_t parent, int report)
{
	int fds[FD_MAX_ARRANGED], null = open("/dev/null", O_RDWR);
	size_t count = how->fd_count;

	for (size_t i = 0; i < count; i++)
		fds[i] = how->fds[i] < 0 ? null : how->fds[i];
	fds[count] = report;
	if (null >= 0 && (how->mounts <= 0 || namespace_enter_mounts(how->mounts)) &&
	    fd_arrange(fds, count + 1)) {
		report = (int)count;
		if (fcntl(report, F_SETFD, FD_CLOEXEC) == 0 && setsid() >= 0 &&
		    restore_file_limit() && spawn_reset_signals() &&
		    prctl(PR_SET_PDEATHSIG, how->orphan_signal) == 0 && getppid() == parent)
			execve(how->argv[0], how->argv, how->env ? how->env : environ);
	}
	int cause = errno;
	_exit(fd_write_all(report, &cause, sizeof(cause)) ? 127 : 126);
}

pid_t
spawn(const struct spawn *how)
{
	pid_t parent = getpid();
	int report[2], cause;

	if (how->fd_count >= FD_MAX_ARRANGED) {
		errno = EINVAL;
		return -1;
	}
	if (pipe2(report, O_CLOEXEC) < 0)
		return -1;
	pid_t child = fork();
	if (child == 0)
		become(how, parent, report[1]);
	fd_close(&report[1]);
	if (child > 0 && TEMP_FAILURE_RETRY(read(report[0], &cause, sizeof(cause))) > 0) {
		if (TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) == child)
			errno = cause;
		child = -1;
	}
	fd_close(&report[0]);
	return child;
}
