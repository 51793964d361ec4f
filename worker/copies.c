#include "worker/copies.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/mount_calls.h"
#include "common/path.h"
#include "protocol/errors.h"
#include "protocol/launch.h"
#include "protocol/link.h"
#include "worker/descriptors.h"
#include "worker/footprint.h"
#include "worker/leftovers.h"
#include "worker/mappings.h"
#include "worker/pair.h"
#include "worker/pools.h"
#include "worker/sandbox/namespaces.h"
#include "worker/sandbox/privileges.h"

/* What the live source had, and so what every copy that descends from it lacks. */
static struct lacks {
	unsigned threads, connections;
} lacks;

/*
 * The keeper has to be the copy's parent, and no child of ours. The two processes in between share
 * our memory, so its page tables are copied once. Returns true in the copy.
 */
/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
static bool
fork_with_keeper(struct fd_parcel *parcel, const char *keeper_path)
{
	pid_t middle = vfork();

	if (middle == 0) {
		pid_t keeper = vfork();

		if (keeper == 0 && setsid() >= 0) {
			pair_split(parcel, keeper_path, "copy");
			return true;
		}
		if (keeper <= 0)
			pair_report_no_fork(parcel);
		_exit(0);
	}
	if (middle < 0)
		pair_report_no_fork(parcel);
	else if (TEMP_FAILURE_RETRY(waitpid(middle, NULL, 0)) < 0 && errno != ECHILD)
		log_warning("cannot wait for a process: %m");
	return false;
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */

/*
 * Each process that shares our memory seems to use all of it. Under a keeper's name, which they
 * inherit, the two in between are not held against the session's limits.
 */
static bool
fork_uncounted(struct fd_parcel *parcel, const char *keeper_path)
{
	char name[16];
	bool is_renamed = prctl(PR_GET_NAME, name) == 0 && prctl(PR_SET_NAME, KEEPER_NAME) == 0;
	bool is_copy = fork_with_keeper(parcel, keeper_path);

	if (is_renamed && prctl(PR_SET_NAME, name) < 0)
		fatal("cannot name the kernel's process: %m");
	return is_copy;
}

/* Only a new user namespace gives the right to mount, and only the key lets one be made. */
static bool
mount_workspace(int tree, const char *path, uint64_t key, struct buf *why)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	if (syscall(SYS_unshare, CLONE_NEWUSER | CLONE_NEWNS, 0, 0, 0, 0, key) < 0)
		return fail(why, "cannot make namespaces for a fork: %m");
	return namespaces_map_ids(uid, gid, why) &&
	       (syscall(SYS_move_mount, tree, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH, key) ==
	            0 ||
	        fail(why, "cannot mount a fork's workspace: %m")) &&
	       privileges_drop(why);
}

static bool
move_workspace(const struct fd_parcel *parcel, const struct copy_order *order, struct buf *why)
{
	char cwd[PATH_MAX];
	bool has_cwd = getcwd(cwd, sizeof(cwd));

	if (parcel->count > LAUNCH_FDS &&
	    !mount_workspace(parcel->fds[LAUNCH_FDS], order->new_workspace, order->key, why))
		return false;
	if (!mappings_move(order->old_workspace, order->new_workspace))
		return fail(why, "cannot map a fork's own files: %m");
	if (has_cwd && !path_is_within(cwd, order->old_workspace))
		return true;

	char *same = xasprintf("%s%s", order->new_workspace,
	                       has_cwd ? cwd + strlen(order->old_workspace) : "");
	bool ok = chdir(same) == 0 || chdir(order->new_workspace) == 0 ||
	          fail(why, "cannot enter a fork's workspace: %m");
	free(same);
	return ok;
}

static void
settle_in(struct fd_parcel *parcel, const struct copy_order *order,
          const struct descriptors *survey)
{
	const char *to = order->new_workspace[0] ? order->new_workspace : NULL;
	struct buf why = {0};

	if ((to && !move_workspace(parcel, order, &why)) ||
	    (!descriptors_separate(survey, &parcel->fds[LAUNCH_STDOUT], order->old_workspace, to) &&
	     !fail(&why, "cannot give a copy its own descriptors: %m")) ||
	    (!jobs_change_channel(parcel->fds[LAUNCH_CHANNEL]) &&
	     !fail(&why, "cannot give a copy its channel: %m"))) {
		link_report_failure(parcel->fds[LAUNCH_LINK], ERROR_LIMIT, buf_string(&why));
		_exit(1);
	}
}

static void
report_lacks(uint32_t flags)
{
	char text[128];

	snprintf(text, sizeof(text), "the copy lacks the %u other thread%s that the kernel had",
	         lacks.threads, lacks.threads > 1 ? "s" : "");
	if (lacks.threads)
		jobs_guard("threads", text);
	leftovers_report_copy(flags);
	snprintf(text, sizeof(text), "in the copy, %u socket%s closed", lacks.connections,
	         lacks.connections > 1 ? "s are" : " is");
	if (lacks.connections)
		jobs_guard("sockets", text);
}

static bool
copy_once(const struct job *job, bool is_live)
{
	struct descriptors survey = {0};
	struct fd_parcel parcel;
	struct copy_order order;
	bool is_copy = false;

	jobs_take_parcel(&parcel);
	/* Descriptors are lost if we have too many. The supervisor sees their end. */
	if (parcel.count >= LAUNCH_FDS && job->len == sizeof(order)) {
		memcpy(&order, job->text, sizeof(order));
		explicit_bzero((char *)job->text, sizeof(order.key));
		if (is_live && !pools_rest(lacks.threads > 0))
			link_report_failure(
			    parcel.fds[LAUNCH_LINK], ERROR_LIMIT,
			    "another thread is still computing, perhaps in OpenBLAS");
		else if (!descriptors_survey(&survey, &parcel))
			pair_report_no_fork(&parcel);
		else if ((is_copy = fork_uncounted(&parcel, order.keeper)))
			settle_in(&parcel, &order, &survey);
		explicit_bzero(&order.key, sizeof(order.key));
	}
	if (is_live)
		lacks.connections = survey.connections;
	descriptors_free(&survey);
	fd_parcel_close(&parcel);
	return is_copy;
}

/* Returns the flags of the job that has made this process, which is then not the parked one. */
static uint32_t
park(const struct copy_report *report)
{
	struct job job;

	report_lacks(JOB_PARK);
	jobs_parked(report);
	for (;;) {
		if (!jobs_next(&job))
			continue;
		if (job.kind != JOB_COPY)
			_exit(0);
		uint32_t flags = job.flags;
		if (copy_once(&job, false))
			return flags;
	}
}

struct copy
copies_make(const struct job *job, unsigned threads)
{
	struct copy copy = {.flags = job->flags};
	struct copy_report report = {0};
	sigset_t all, before;

	footprint_measure(job->flags, &report);
	lacks = (struct lacks){.threads = threads};
	/* No handler may run on a borrowed stack, or in a parked copy. */
	sigfillset(&all);
	if (pthread_sigmask(SIG_SETMASK, &all, &before) != 0)
		fatal("cannot block signals");
	copy.is_copy = copy_once(job, true);
	while (copy.is_copy && (copy.flags & JOB_PARK)) {
		copy.flags = park(&report);
		report = (struct copy_report){0};
	}
	if (copy.is_copy)
		report_lacks(copy.flags);
	if (pthread_sigmask(SIG_SETMASK, &before, NULL) != 0)
		fatal("cannot unblock signals");
	return copy;
}
