/*
 * usage: sandbox template|kernel|forks|trial|remedy. Users do not run it.
 *
 * The first three are described in protocol/setup.h. `trial` builds a whole sandbox, so that the
 * supervisor learns what this machine allows: some forbid user namespaces, and some only a mount in
 * one. It reads a setup on standard input, and writes "ok" or the cause of the failure on standard
 * output. `remedy` writes what would make the namespaces sandbox work.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/landlock.h"
#include "common/log.h"
#include "protocol/link.h"
#include "worker/builder/build.h"
#include "worker/builder/forks.h"
#include "worker/builder/host.h"
#include "worker/builder/kernel.h"
#include "worker/builder/remedy.h"
#include "worker/builder/starter.h"
#include "worker/sandbox/namespaces.h"
#include "worker/sandbox/privileges.h"

#define FIRST_BUILD_FD 3

static void
read_setup(int fd, struct setup *setup)
{
	if (!setup_read(fd, setup))
		fatal("this program is run by the supervisor, and must be of its version");
}

/* Returns as fork(2) does. */
static pid_t
fork_for_sandbox(enum isolation isolation, struct buf *why)
{
	if (isolation == ISOLATION_NAMESPACES && !namespaces_enter_user(CLONE_NEWUTS, why))
		return -1;
	pid_t child =
	    prctl(PR_SET_DUMPABLE, 0) == 0 && chdir("/") == 0 ? build_fork(isolation) : -1;

	if (child < 0)
		fail(why, "cannot start a sandbox: %m");
	return child;
}

static noreturn void
start_kernel(void)
{
	struct fd_parcel parcel = {0};
	struct buf why = {0};
	struct setup setup;

	for (int fd = FIRST_BUILD_FD; parcel.count < FD_MAX_PASSED && fcntl(fd, F_GETFD) >= 0; fd++)
		parcel.fds[parcel.count++] = fd;
	read_setup(FIRST_BUILD_FD + BUILD_SETUP, &setup);
	host_survey(true);

	pid_t child = fork_for_sandbox(setup.launch.isolation, &why);

	if (child == 0)
		kernel_launch(&parcel, &setup);
	if (child < 0)
		link_report_failure(parcel.fds[BUILD_LINK], ERROR_SANDBOX_FAILED, buf_string(&why));
	_exit(child < 0);
}

/* Takes each kind of step that a session's start does. */
static bool
try_sandbox(struct setup *setup, struct buf *why)
{
	struct fd_parcel handles = {0};

	if (build_sandbox(setup, -1, -1, NULL, &handles, why))
		return false;
	if (setup->launch.isolation == ISOLATION_LANDLOCK)
		return privileges_drop(why) && landlock_enforce(handles.fds[0], why) &&
		       privileges_filter(&setup->filter, why);
	return (setns(handles.fds[NAMESPACE_MOUNT - LAUNCH_FDS], CLONE_NEWNS) == 0 ||
	        fail(why, "cannot enter a namespace: %m")) &&
	       privileges_drop(why) && privileges_filter(&setup->filter, why);
}

/* Returns in the process that has the result. */
static void
run_trial(struct buf *result)
{
	struct setup setup;

	read_setup(STDIN_FILENO, &setup);
	host_survey(false);
	/* A template's sessions are one user namespace deeper than those of a direct start. */
	if (setup.launch.isolation == ISOLATION_NAMESPACES && !namespaces_enter_user(0, result))
		return;

	pid_t child = fork_for_sandbox(setup.launch.isolation, result);

	if (child > 0)
		_exit(TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) < 0);
	if (child == 0 && try_sandbox(&setup, result))
		buf_add_string(result, "ok");
}

int
main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";
	struct buf result = {0};
	struct setup setup;

	if (strcmp(mode, "template") == 0) {
		read_setup(STARTER_SETUP_FD, &setup);
		host_survey(setup.launch.isolation != ISOLATION_NONE);
		starter_run(&setup);
	}
	if (strcmp(mode, "kernel") == 0)
		start_kernel();
	if (strcmp(mode, "forks") == 0)
		forks_run(FIRST_BUILD_FD);
	if (strcmp(mode, "trial") == 0)
		run_trial(&result);
	else if (strcmp(mode, "remedy") == 0)
		remedy_find(&result);
	else
		fatal("this program is run by the supervisor");
	_exit(fd_write_all(STDOUT_FILENO, result.data, result.len) ? 0 : 1);
}
