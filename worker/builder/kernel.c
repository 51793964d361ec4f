#include "worker/builder/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/exit_status.h"
#include "common/landlock.h"
#include "common/log.h"
#include "common/tree_copy.h"
#include "worker/builder/build.h"
#include "worker/builder/interpreter.h"
#include "worker/builder/process.h"
#include "worker/builder/start_limits.h"
#include "worker/keeper/descendants.h"
#include "worker/keeper/keeper.h"
#include "worker/keeper/renames.h"
#include "worker/sandbox/namespaces.h"
#include "worker/sandbox/privileges.h"
#include "worker/sandbox/rename_filter.h"

/* After take_descriptors(). The link is at KEEPER_LINK_FD, and the session's stderr at 0 to 2. */
enum {
	CHANNEL_FD = KEEPER_LINK_FD + 1, /* these two in a direct start */
	STDOUT_FD,
	AFTER_DIRECT_FDS
};

#define JOIN_FDS (BUILD_MORE + AFTER_DIRECT_FDS - CHANNEL_FD)

/* What the first keeper remembers, for the workers that join its sandbox. */
static const struct buf *filter;
static bool needs_rename_filter;

/*
 * Of the first worker's renames, until keeper_run() has it; or -1. A filter reaches only the
 * descendants of whoever installs it, so a keeper may have two listeners: one that a copied worker
 * has installed and sent, and one of its own for the workers that it starts. A process can be under
 * only one listener. So the copy in a nested fork sends none, and its renames go to the ancestor's
 * keeper whose filter it has inherited. That keeper lasts as long as the forks nested in its
 * sandbox.
 */
static int listener = -1;

/* With no `why`, the supervisor sees only the end of the link, and tries again. */
static noreturn void
give_up(enum error_code code, struct buf *why)
{
	if (why && why->len > 0)
		link_report_failure(KEEPER_LINK_FD, code, buf_string(why));
	descendants_kill(0, false, (struct link_cutoff){0}, &(struct link_end){0});
	_exit(1);
}

static noreturn void
give_up_for_errno(const char *what)
{
	struct buf why = {0};

	fail(&why, "cannot %s: %m" SEE_RUNBOOK("out-of-resources"), what);
	give_up(ERROR_LIMIT, &why);
}

/* Closes every other descriptor, since all that this process holds is about to enter a sandbox. */
static void
take_descriptors(const struct fd_parcel *parcel)
{
	int errors = parcel->fds[BUILD_STDERR];
	struct fd_parcel kept = {{errors, errors, errors, parcel->fds[BUILD_LINK]}, CHANNEL_FD};

	for (size_t i = BUILD_MORE; i < parcel->count; i++)
		kept.fds[kept.count++] = parcel->fds[i];
	if (!fd_arrange(kept.fds, kept.count) || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
	    setsid() < 0 || prctl(PR_SET_NAME, KEEPER_NAME) < 0 ||
	    prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		fatal("cannot set up a keeper: %m");
}

/* False at the end of the link, by which the supervisor calls a start off. */
static bool
await_input(int fd, const struct launch *limits)
{
	struct pollfd polled[] = {
	    {fd, POLLIN, 0}, {KEEPER_LINK_FD, POLLRDHUP, 0}, {listener, POLLIN, 0}};
	struct buf why = {0};
	int ready;

	while ((ready = TEMP_FAILURE_RETRY(
	            poll(polled, COUNT_OF(polled), start_limits_interval_ms(limits)))) >= 0 &&
	       !polled[0].revents && !polled[1].revents) {
		if (ready > 0)
			renames_serve(listener);
		else if (!start_limits_hold(limits, false, &why))
			give_up(ERROR_LIMIT, &why);
	}
	return ready > 0 && !polled[1].revents;
}

/*
 * The worker reports on a socket of its own, so that no interpreter ever holds the link. Returns 0
 * if nothing is reported.
 */
static pid_t
await_worker(int reports, const struct launch *limits)
{
	struct link_message message;
	struct fd_parcel parcel = {0};
	struct buf why = {0};

	if (!await_input(reports, limits))
		give_up(ERROR_NONE, NULL);
	if (!fd_set_nonblocking(reports) || link_receive(reports, &message, &parcel) <= 0)
		return 0;
	if (parcel.count > 0 && needs_rename_filter)
		listener = parcel.fds[0];
	if (message.type == LINK_STARTED && message.cutoff.pid > 1)
		return message.cutoff.pid;
	buf_add(&why, message.failure.message,
	        strnlen(message.failure.message, sizeof(message.failure.message)));
	give_up(message.failure.code, &why);
}

static void
make_pair(int pair[2])
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		give_up_for_errno("make a socket");
}

/* Passes `first` and the handles to the supervisor, for the template, and closes the handles. */
static void
hand_over(int first, struct fd_parcel *handles)
{
	struct fd_parcel parcel = {{first}, 1};

	for (size_t i = 0; i < handles->count; i++)
		parcel.fds[parcel.count++] = handles->fds[i];
	if (!link_pass_parcel(KEEPER_LINK_FD, &(struct link_message){.type = LINK_SANDBOX},
	                      &parcel))
		give_up_for_errno("pass a sandbox to the supervisor");
	fd_parcel_close(handles);
}

static pid_t
start_by_template(struct fd_parcel *handles)
{
	int reports[2];

	make_pair(reports);
	hand_over(reports[1], handles);
	fd_close(&reports[1]);

	pid_t worker = await_worker(reports[0], &(struct launch){0});

	if (!worker)
		give_up(ERROR_NONE, NULL);
	return worker;
}

/* Only a dumpable process may write its own map. Nothing else runs in the sandbox yet. */
static bool
map_own_ids(uid_t uid, gid_t gid, struct buf *why)
{
	return (prctl(PR_SET_DUMPABLE, 1) == 0 || fail(why, "cannot map the user's id: %m")) &&
	       namespaces_map_ids(uid, gid, why) &&
	       (prctl(PR_SET_DUMPABLE, 0) == 0 || fail(why, "cannot protect the keeper: %m"));
}

/* `ruleset` is Landlock's, or -1. */
static bool
confine(const struct launch *launch, int ruleset, struct buf *why)
{
	if (!privileges_drop(why))
		return false;
	if (launch->isolation == ISOLATION_LANDLOCK)
		return landlock_enforce(ruleset, why) && privileges_filter(filter, why);
	return privileges_limit_tasks(launch->max_tasks, why) &&
	       (!launch->network || landlock_scope_sockets(why)) && privileges_filter(filter, why);
}

/* Returns a control socket that holds one order, and then ends. */
static int
queue_order(const struct launch *launch, int reports)
{
	struct fd_parcel parcel = {{[LAUNCH_CHANNEL] = CHANNEL_FD,
	                            [LAUNCH_LINK] = reports,
	                            [LAUNCH_STDOUT] = STDOUT_FD,
	                            [LAUNCH_STDERR] = STDERR_FILENO},
	                           LAUNCH_FDS};
	struct buf order = {0};
	int control[2];

	make_pair(control);
	setup_encode(&(struct setup){*launch, .is_direct = true}, &order);
	if (fd_send(control[0], &(char){SETUP_VERSION}, 1, NULL) < 0 ||
	    fd_send(control[0], order.data, order.len, &parcel) < 0)
		give_up_for_errno("order a kernel");
	buf_free(&order);
	fd_close(&control[0]);
	return control[1];
}

/* The interpreter forks the worker and exits, which leaves the worker as this process's child. */
static pid_t
start_directly(const struct setup *setup, int ruleset)
{
	struct buf why = {0};
	int reports[2], status;
	siginfo_t child;

	make_pair(reports);
	int control = queue_order(&setup->launch, reports[1]);
	pid_t interpreter = fork();

	if (interpreter == 0 && !confine(&setup->launch, ruleset, &why))
		interpreter_give_up(STDERR_FILENO, &why);
	if (interpreter == 0)
		interpreter_execute(setup, control, STDERR_FILENO);
	int exit_fd = interpreter < 0 ? -1 : (int)syscall(SYS_pidfd_open, interpreter, 0);

	if (exit_fd < 0)
		give_up_for_errno("fork a kernel");
	fd_close(&control);
	fd_close(&reports[1]);
	if (!await_input(exit_fd, &setup->launch) || waitpid(interpreter, &status, 0) < 0)
		give_up(ERROR_NONE, NULL);

	pid_t worker = status == 0 ? await_worker(reports[0], &setup->launch) : 0;

	/* The pid is the interpreter's word, and under Landlock could name any process. */
	if (worker && waitid(P_PID, worker, &child, WEXITED | WNOHANG | WNOWAIT) == 0)
		return worker;
	fail(&why, "%s %s before it was ready", setup->argv.items[0], exit_status_describe(status));
	give_up(ERROR_NO_KERNEL, &why);
}

static noreturn void
keep_process(const struct setup *setup, int ruleset, bool is_first)
{
	struct buf why = {0};
	pid_t pid;

	/* First, so that a program that has run is never started again, if this keeper dies. */
	if (!link_send(KEEPER_LINK_FD,
	               &(struct link_message){.type = LINK_STARTED, .cutoff.pid = getpid()}))
		_exit(1);

	enum error_code code = process_start(setup, STDOUT_FD, ruleset, confine, &pid, &why);

	if (code)
		give_up(code, &why);
	keeper_run_process(pid, is_first);
}

/* A process has every capability in a user namespace that its user has made below its own. */
static void
enter_nested_namespaces(void)
{
	struct buf why = {0};

	if (setns(AFTER_DIRECT_FDS + NESTED_USER_NAMESPACE, CLONE_NEWUSER) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    setns(AFTER_DIRECT_FDS + NESTED_MOUNT_NAMESPACE, CLONE_NEWNS) < 0)
		fail(&why, "cannot enter a fork's namespaces: %m");
	if (why.len > 0 || !privileges_drop(&why))
		give_up(ERROR_SANDBOX_FAILED, &why);
	closefrom(AFTER_DIRECT_FDS);
}

/* Runs in a child of the first keeper, and becomes the new worker's keeper. */
static noreturn void
run_joining(const struct fd_parcel *parcel)
{
	struct setup setup;
	struct buf why = {0};
	char pid[16];
	bool is_nested = parcel->count == JOIN_FDS + NESTED_FDS;

	if ((parcel->count != JOIN_FDS && !is_nested) ||
	    !setup_read(parcel->fds[BUILD_SETUP], &setup))
		_exit(1);
	listener = -1;
	take_descriptors(parcel);
	if (is_nested)
		enter_nested_namespaces();
	if (setup.is_process)
		keep_process(&setup, -1, false);
	snprintf(pid, sizeof(pid), "%d", start_directly(&setup, -1));
	closefrom(CHANNEL_FD);
	/* A cell could trace the new program as it starts, so the program must be confined too. */
	if (!privileges_filter(filter, &why))
		give_up(ERROR_SANDBOX_FAILED, &why);
	execve(SANDBOX_KEEPER, (char *[]){KEEPER_NAME, "copy", pid, NULL}, (char *[]){NULL});
	give_up_for_errno("run the keeper");
}

/* For the workers that descend from this process, as a copy of another kernel does not. */
static int
filter_own_renames(void)
{
	bool is_needed = needs_rename_filter;

	needs_rename_filter = false;
	return is_needed ? rename_filter_install() : -1;
}

static void
join(const struct fd_parcel *parcel)
{
	keeper_serve_renames(filter_own_renames());

	pid_t child = fork();

	if (child == 0)
		run_joining(parcel);
	if (child < 0 && parcel->count > BUILD_LINK)
		link_report_failure(parcel->fds[BUILD_LINK], ERROR_LIMIT,
		                    "cannot fork in the sandbox" SEE_RUNBOOK("out-of-resources"));
}

/* Only a Linux without CONFIG_CHECKPOINT_RESTORE lacks it. */
static int
open_last_pid(void)
{
	int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC);

	if (fd < 0 && (fd = open("/dev/null", O_WRONLY | O_CLOEXEC)) < 0)
		give_up_for_errno("open /dev/null");
	return fd;
}

/* An isolated fork's sandbox may be a spare, so its temporary files are copied only now. */
static void
await_fork(void)
{
	struct link_message message;
	struct fd_parcel parent = {0};
	struct buf why = {0}, cause = {0};

	if (!await_input(KEEPER_LINK_FD, &(struct launch){0}) ||
	    link_receive(KEEPER_LINK_FD, &message, &parent) <= 0 || message.type != LINK_FORK ||
	    parent.count != PARENT_FOLDERS)
		give_up(ERROR_NONE, NULL);
	if (!tree_copy_into(parent.fds[PARENT_TMP], "/tmp", &cause) ||
	    !tree_copy_into(parent.fds[PARENT_SHM], "/dev/shm", &cause)) {
		fail(&why, "cannot give the fork its parent's /tmp: %s", buf_string(&cause));
		give_up(ERROR_STORAGE_FAILED, &why);
	}
	fd_parcel_close(&parent);
}

noreturn void
kernel_launch(const struct fd_parcel *parcel, struct setup *setup)
{
	bool has_namespaces = setup->launch.isolation == ISOLATION_NAMESPACES;
	uid_t uid = geteuid();
	gid_t gid = getegid();
	int documents = !setup->launch.has_documents || setup->is_process ? -1
	                : setup->is_direct                                ? AFTER_DIRECT_FDS
	                                                                  : CHANNEL_FD;
	struct fd_parcel handles = {0}, overlays = {0};
	struct buf why = {0};

	take_descriptors(parcel);
	for (size_t i = BUILD_MORE + (documents >= 0); setup->is_fork && i < parcel->count; i++)
		overlays.fds[overlays.count++] = CHANNEL_FD + (int)(i - BUILD_MORE);
	/* Opened now, since the sandbox's own /proc/sys may be read-only. */
	int last_pid = setup->is_fork ? open_last_pid() : -1;
	enum error_code code =
	    build_sandbox(setup, KEEPER_LINK_FD, documents, overlays.fds, &handles, &why);

	fd_parcel_close(&overlays);
	if (code)
		give_up(code, &why);
	if (setup->is_fork) {
		handles.fds[handles.count++] = last_pid;
		await_fork();
	}
	/* Here only the template's own child can be the worker's subreaper, and so its keeper. */
	if (!has_namespaces && !setup->is_direct) {
		hand_over(KEEPER_LINK_FD, &handles);
		_exit(0);
	}
	if ((has_namespaces && setup->is_direct && !map_own_ids(uid, gid, &why)) ||
	    !privileges_drop(&why))
		give_up(ERROR_SANDBOX_FAILED, &why);
	filter = &setup->filter;
	/* Under namespaces a process always joins a kernel's sandbox. */
	if (setup->is_process)
		keep_process(setup, handles.count > 0 ? handles.fds[0] : -1, true);
	needs_rename_filter = setup->launch.overlays;
	if (setup->is_direct)
		listener = filter_own_renames();

	pid_t worker = setup->is_direct
	                   ? start_directly(setup, has_namespaces ? -1 : handles.fds[0])
	                   : start_by_template(&handles);

	if (listener >= 0 && (listener = dup2(listener, KEEPER_LINK_FD + 1)) < 0)
		give_up_for_errno("keep a descriptor");
	closefrom(KEEPER_LINK_FD + 1 + (listener >= 0));
	keeper_serve_renames(listener);
	keeper_run(worker, true, has_namespaces ? join : NULL);
}
