#include "worker/builder/starter.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/landlock.h"
#include "common/log.h"
#include "protocol/link.h"
#include "worker/builder/build.h"
#include "worker/builder/host.h"
#include "worker/builder/interpreter.h"
#include "worker/builder/kernel.h"
#include "worker/builder/mounts.h"
#include "worker/builder/ruleset.h"
#include "worker/builder/start_limits.h"
#include "worker/sandbox/namespaces.h"
#include "worker/sandbox/privileges.h"

#define BUILDER_FD 3
#define TEMPLATE_PID 2 /* in the builder's PID namespace */
#define HANG_UP_MS 1000

static void
build(enum isolation isolation, const struct fd_parcel *parcel)
{
	pid_t child = build_fork(isolation);
	struct buf why = {0};
	struct setup setup;

	if (child == 0 && setup_read(parcel->fds[BUILD_SETUP], &setup) &&
	    setup.launch.isolation == isolation)
		kernel_launch(parcel, &setup);
	if (child == 0)
		fatal("the supervisor is of another version");
	if (child < 0) {
		fail(&why, "cannot start a sandbox: %m" SEE_RUNBOOK("out-of-resources"));
		link_report_failure(parcel->fds[BUILD_LINK], ERROR_LIMIT, buf_string(&why));
		buf_free(&why);
	}
}

/*
 * Exiting kills all that the template has started. The template goes first, so that the supervisor
 * reads the cause before it finds a half-built sandbox gone.
 */
static noreturn void
end_template(const struct buf *why)
{
	if (fd_write_all(STDERR_FILENO, why->data, why->len) && getpid() == 1 &&
	    kill(TEMPLATE_PID, SIGKILL) == 0)
		(void)poll(&(struct pollfd){BUILDER_FD, POLLRDHUP, 0}, 1, HANG_UP_MS);
	_exit(1);
}

static void
await_order(const struct launch *launch)
{
	struct pollfd polled = {BUILDER_FD, POLLIN, 0};
	struct buf why = {0};

	do
		if (!start_limits_hold(launch, true, &why))
			end_template(&why);
	while (launch->max_tasks && poll(&polled, 1, start_limits_interval_ms(launch)) == 0);
}

/* Writes a byte to `ready` once the template may safely start, and waits until it has its pid. */
static noreturn void
run_builder(const struct launch *launch, int ready)
{
	enum isolation isolation = launch->isolation;
	struct buf why = {0};
	struct fd_parcel parcel;

	if (isolation == ISOLATION_NAMESPACES && !namespaces_enter_user(0, &why))
		interpreter_give_up(STDERR_FILENO, &why);
	int null = open("/dev/null", O_RDWR);

	/* Keepers report over their links, so their exit statuses are not needed. */
	if (null < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NAME, BUILDER_NAME) < 0 ||
	    setsid() < 0 || chdir("/") < 0 || signal(SIGCHLD, SIG_IGN) == SIG_ERR ||
	    !fd_write_all(ready, "", 1) || TEMP_FAILURE_RETRY(read(ready, &(char){0}, 1)) < 0 ||
	    !fd_arrange((int[]){null, null, STDERR_FILENO, [BUILDER_FD] = STARTER_BUILDER_FD},
	                BUILDER_FD + 1))
		fatal("cannot start the builder: %m");
	while (await_order(launch), fd_receive(BUILDER_FD, &(char){0}, 1, &parcel) > 0) {
		if (parcel.count >= BUILD_MORE)
			build(isolation, &parcel);
		fd_parcel_close(&parcel);
	}
	_exit(0);
}

/* Returns a socket, to be closed once the template is forked. */
static int
start_builder(const struct launch *launch)
{
	int ready[2];
	pid_t builder =
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ready) == 0 ? fork() : -1;

	if (builder < 0)
		fatal("cannot start the builder: %m");
	if (builder == 0) {
		fd_close(&ready[0]);
		run_builder(launch, ready[1]);
	}
	fd_close(&ready[1]);
	/* The builder has said why it failed. */
	if (TEMP_FAILURE_RETRY(read(ready[0], &(char){0}, 1)) != 1)
		_exit(1);
	return ready[0];
}

/* A preload may write to its home. What it writes stays in the template's memory. */
static const char *
find_home(const struct setup *setup)
{
	char **entry = strlist_find_variable(&setup->env, "HOME");
	const char *home = entry ? strchr(*entry, '=') + 1 : "";

	return home[0] == '/' && home[1] && !strstr(home, "/.") && !view_find(&setup->view, home)
	           ? home
	           : NULL;
}

static bool
confine(struct setup *setup, struct buf *why)
{
	const struct launch *launch = &setup->launch;
	int ruleset;

	host_complete_view(&setup->view, launch->isolation == ISOLATION_NAMESPACES);
	if (launch->isolation == ISOLATION_LANDLOCK)
		return (ruleset = ruleset_build(&setup->view, why)) >= 0 && privileges_drop(why) &&
		       landlock_enforce(ruleset, why) && privileges_filter(&setup->filter, why);

	struct mounts_extras extras = {host_user_is_root(), -1, .home = find_home(setup)};

	return namespaces_separate(launch->network, why) &&
	       mounts_build(launch, &setup->view, &extras, why) && privileges_drop(why) &&
	       (!launch->network || landlock_scope_sockets(why)) &&
	       privileges_filter(&setup->filter, why);
}

static noreturn void
run_template(struct setup *setup)
{
	struct buf why = {0};

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		fatal("cannot start a template: %m");
	if (setup->launch.isolation != ISOLATION_NONE && !confine(setup, &why))
		interpreter_give_up(STDERR_FILENO, &why);
	interpreter_execute(setup, STARTER_CONTROL_FD, STDERR_FILENO);
}

static noreturn void
end_as(pid_t template)
{
	int status;

	do
		if (TEMP_FAILURE_RETRY(waitpid(template, &status, WUNTRACED)) < 0)
			fatal("cannot wait for the template: %m");
	while (WIFSTOPPED(status) && raise(SIGSTOP) == 0);
	/* Not dumpable, so that the signal leaves no second core file. */
	if (WIFSIGNALED(status) && prctl(PR_SET_DUMPABLE, 0) == 0)
		(void)raise(WTERMSIG(status));
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

noreturn void
starter_run(struct setup *setup)
{
	enum isolation isolation = setup->launch.isolation;
	struct buf why = {0};

	if (isolation == ISOLATION_NAMESPACES &&
	    !namespaces_enter_user(CLONE_NEWPID | CLONE_NEWUTS, &why))
		interpreter_give_up(STDERR_FILENO, &why);

	int builder = start_builder(&setup->launch);
	pid_t child = close(STARTER_BUILDER_FD) == 0 ? fork() : -1;

	fd_close(&builder);
	if (child == 0)
		run_template(setup);
	if (child < 0 || close(STARTER_CONTROL_FD) < 0 || prctl(PR_SET_NAME, STARTER_NAME) < 0)
		fatal("cannot start a template: %m");
	end_as(child);
}
