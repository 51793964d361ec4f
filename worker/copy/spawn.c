#include "worker/copy/spawn.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/link.h"
#include "protocol/setup.h"
#include "worker/pair.h"
#include "worker/sandbox/entry.h"

/* For the caller's own frame, and clone()'s. */
#define STACK_GAP 512

/* Only a process that has been stopped or killed takes this long. */
static const struct timespec timeout = {.tv_sec = 10};

static const struct spawn *plan;
static char name[16];
static bool has_forked;
static pid_t last_pid; /* that the source's PID namespace has given out */

/* unshare(2) would do, but sandboxes forbid it. */
static bool
unshare_table(void)
{
	return close_range(~0U, ~0U, CLOSE_RANGE_UNSHARE) == 0;
}

bool
spawn_can_unshare_table(void)
{
	return close_range(~0U, ~0U, 0) == 0;
}

bool
spawn_stop_sharing(void)
{
	return unshare_table() && kill(getppid(), SIGCHLD) == 0;
}

/*
 * The keeper and the copy signal each other with SIGCHLD, which also tells the keeper of a death.
 */
static bool
await_sigchld(void)
{
	sigset_t sigchld;

	return sigemptyset(&sigchld) == 0 && sigaddset(&sigchld, SIGCHLD) == 0 &&
	       TEMP_FAILURE_RETRY(sigtimedwait(&sigchld, NULL, &timeout)) == SIGCHLD;
}

static pid_t
fork_sharing_table(void)
{
	pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);

	if (child == 0 && plan->kind == FORK_TO_TAKE_OVER && !await_sigchld())
		_exit(1);
	if (child <= 0 ||
	    (unshare_table() &&
	     (plan->kind == FORK_TO_HOLD ? await_sigchld() : kill(child, SIGCHLD) == 0)))
		return child;
	(void)kill(child, SIGKILL);
	return -1;
}

static pid_t
fork_as_planned(void)
{
	pid_t child = plan->kind == FORK_PLAIN  ? fork()
	              : plan->kind == FORK_BARE ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)
	                                        : fork_sharing_table();

	has_forked = child > 0;
	return child;
}

/* Like vfork(2), but the child may share descriptors too, and sends no signal when it exits. */
__attribute__((noinline)) static pid_t
borrow_memory(int (*child)(void *))
{
	char *stack = (char *)__builtin_frame_address(0) - STACK_GAP;
	int files = plan->kind >= FORK_TO_HOLD ? CLONE_FILES : 0;
	pid_t pid =
	    clone(child, stack - (uintptr_t)stack % 16, CLONE_VM | CLONE_VFORK | files, NULL);

	if (pid < 0)
		pair_report_no_fork(plan->parcel);
	return pid;
}

/* The kernel remembers the ids of its processes and threads, so the fork's own must come after. */
static bool
continue_numbering(void)
{
	char text[16];
	int len = snprintf(text, sizeof(text), "%d", last_pid);

	return write(plan->parcel->fds[NAMESPACE_LAST_PID], text, len) == len;
}

/* The sandbox's first process adopts the copy. */
static void
leave_to_keeper(void)
{
	pid_t parent = getpid(), child = continue_numbering() ? fork_as_planned() : -1;

	if (child < 0)
		pair_report_no_fork(plan->parcel);
	if (child != 0)
		_exit(0);
	pair_await_adoption(parent);
	if (setpgid(0, 0) < 0)
		_exit(1);
}

static int
split(void *unused UNUSED)
{
	if (setsid() < 0) {
		pair_report_no_fork(plan->parcel);
		return 1;
	}
	if (plan->key)
		leave_to_keeper();
	else
		pair_split(plan->parcel, plan->keeper_path, "copy", fork_as_planned);
	if (prctl(PR_SET_NAME, name) < 0)
		_exit(1);
	_longjmp(*plan->start, 1);
}

static int
make_orphan(void *unused UNUSED)
{
	last_pid = getpid();
	if (plan->key && !entry_join(plan->parcel, *plan->key)) {
		pair_report(plan->parcel, "enter the fork's sandbox");
		return 1;
	}
	return borrow_memory(split) < 0;
}

bool
spawn_copy(const struct spawn *how)
{
	plan = how;
	has_forked = false;
	/*
	 * Each process that shares this memory appears to use all of it. The two intermediate
	 * processes inherit a keeper's name, so they do not count toward the session's limits.
	 */
	if (prctl(PR_GET_NAME, name) < 0 || prctl(PR_SET_NAME, KEEPER_NAME) < 0) {
		pair_report_no_fork(how->parcel);
		return false;
	}
	pid_t middle = borrow_memory(make_orphan);

	/* Neither call can fail, and nothing could be logged here. */
	if (middle > 0)
		(void)TEMP_FAILURE_RETRY(waitpid(middle, NULL, __WALL));
	(void)prctl(PR_SET_NAME, name);
	return has_forked;
}
