#include "worker/shell/inherited.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "common/alloc.h"
#include "common/log.h"
#include "worker/exits.h"
#include "worker/interpose.h"
#include "worker/jobs.h"
#include "worker/shell/bash.h"
#include "worker/subprocesses.h"

static const struct timespec poll_interval = {.tv_nsec = 10000000};

static struct process *inherited;
static size_t count;

static pid_t
take_ended(int *status)
{
	for (size_t i = 0; i < count; i++) {
		pid_t pid = inherited[i].pid;

		if (process_is_running(&inherited[i]))
			continue;
		inherited[i] = inherited[--count];
		*status = exits_take(pid);
		return pid;
	}
	return 0;
}

static pid_t
poll_any(int *status, int options)
{
	pid_t pid = waitpid(-1, status, options | WNOHANG);

	return pid > 0 ? pid : take_ended(status);
}

/* Bash calls this from its SIGCHLD handler too. */
static pid_t
on_waitpid(pid_t pid, int *status, int options)
{
	sigset_t deaths, before;

	if (count == 0 || pid != -1 || !status || !jobs_is_worker())
		return waitpid(pid, status, options);

	sigemptyset(&deaths);
	sigaddset(&deaths, SIGCHLD);
	if (sigprocmask(SIG_BLOCK, &deaths, &before) < 0)
		return -1;
	while ((pid = poll_any(status, options)) == 0 && !(options & WNOHANG))
		if (sigtimedwait(&deaths, NULL, &poll_interval) < 0 && errno != EAGAIN) {
			pid = -1;
			break;
		}
	return sigprocmask(SIG_SETMASK, &before, NULL) < 0 ? -1 : pid;
}

void
inherited_install(void)
{
	interpose_program("waitpid", NULL, on_waitpid);
}

void
inherited_adopt(void)
{
	sigset_t all, before;

	sigfillset(&all);
	if (sigprocmask(SIG_SETMASK, &all, &before) < 0)
		fatal("cannot block signals: %m");
	for (struct process child; subprocesses_take_child(&child);) {
		inherited = xreallocarray(inherited, count + 1, sizeof(child));
		inherited[count++] = child;
	}
	if (sigprocmask(SIG_SETMASK, &before, NULL) < 0)
		fatal("cannot unblock signals: %m");
}

void
inherited_forget(void)
{
	count = 0;
	delete_all_jobs(0);
	procsub_clear();
	coproc_flush();
	last_asynchronous_pid = NO_PID;
}

void
inherited_refresh(void)
{
	if (count > 0 && raise(SIGCHLD) != 0)
		fatal("cannot signal the kernel: %m");
}
