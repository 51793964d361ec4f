#include "worker/copies.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/log.h"
#include "protocol/errors.h"
#include "protocol/launch.h"
#include "protocol/link.h"
#include "worker/copy/descriptors.h"
#include "worker/copy/fallback.h"
#include "worker/copy/files.h"
#include "worker/copy/inodes.h"
#include "worker/copy/journals.h"
#include "worker/copy/mappings.h"
#include "worker/copy/pipes.h"
#include "worker/copy/prefault.h"
#include "worker/copy/stale.h"
#include "worker/copy/table.h"
#include "worker/copy/thread_state.h"
#include "worker/copy/threads.h"
#include "worker/copy/workspace.h"
#include "worker/footprint.h"
#include "worker/pair.h"
#include "worker/sandbox/rename_filter.h"
#include "worker/subprocesses.h"

/* The state of the live source at the fork, which every copy made from that fork inherits. */
static struct {
	enum {
		THREADS_NONE,
		THREADS_STOPPED,
		THREADS_LEFT_BEHIND
	} threads;
	struct thread_state main_thread;
	sigset_t mask;
	struct rlimit file_limit;
	size_t mapped_pages;
	bool runs_when_idle, has_subprocesses;
	struct ready_report report;
} source;

/* The job whose copy was the last, if that copy was a precopy; or 0. */
static uint32_t precopy_job;

/* The copy that is being made. Static, because a copy starts on a borrowed stack. */
static uint32_t flags;
static struct fd_parcel parcel;
static struct copy_order order;
static int rename_listener;
static struct spawn how = {.parcel = &parcel, .keeper_path = order.keeper};

/* At the limit on open files the parcel arrives empty. The supervisor then sees its link close. */
static bool
take_order(const struct job *job)
{
	jobs_take_parcel(&parcel);
	if (parcel.count < LAUNCH_FDS || job->len != sizeof(order))
		return false;
	flags = job->flags;
	memcpy(&order, job->text, sizeof(order));
	how.key = flags & JOB_ISOLATE ? &order.key : NULL;
	explicit_bzero((char *)job->text, sizeof(order.key));
	return true;
}

static void
drop_order(void)
{
	explicit_bzero(&order.key, sizeof(order.key));
	fd_parcel_close(&parcel);
}

static noreturn void
give_up(const char *what)
{
	pair_report(&parcel, what);
	_exit(1);
}

/* A cell may have used up its soft limit, or lowered it below a number that is open. */
static void
raise_file_limit(void)
{
	struct rlimit *own = &source.file_limit;

	/* If the limit cannot be raised, the copy may still fit under it. */
	if (getrlimit(RLIMIT_NOFILE, own) < 0 || own->rlim_cur == own->rlim_max ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){own->rlim_max, own->rlim_max}) < 0)
		*own = (struct rlimit){0};
}

static void
restore_file_limit(void)
{
	if (source.file_limit.rlim_max > 0 && setrlimit(RLIMIT_NOFILE, &source.file_limit) < 0)
		fatal("cannot put back the limit on open files: %m");
}

static size_t
count_mapped_pages(void)
{
	static struct pages text;

	text.len = 0;
	return pages_add_file(&text, "/proc/self/statm") ? strtoul(text.data, NULL, 10) : 0;
}

static void
report_missing(void)
{
	if (source.threads == THREADS_LEFT_BEHIND)
		fallback_report();
	if (source.threads == THREADS_STOPPED && count_mapped_pages() < source.mapped_pages)
		jobs_guard("memory",
		           "the copy lacks memory that a library has marked MADV_DONTFORK, "
		           "as those for network cards do; restart before using that library");
	subprocesses_report_copy(flags);
	descriptors_report(flags);
}

static void
spawn_from_parked(void)
{
	/* After a bare fork, the C library is not safe for fork(3). */
	enum fork_kind own = how.kind;

	how.kind = FORK_TO_TAKE_OVER;
	if (flags & JOB_TAKE_OVER && table_is_held() && table_spawn(&how)) {
		how.kind = own;
		return;
	}
	how.kind = own == FORK_PLAIN ? FORK_PLAIN : FORK_BARE;
	(void)spawn_copy(&how);
}

/* Each copy that is made from here jumps back to copies_make(). */
static noreturn void
park(void)
{
	struct job job;

	if (!descriptors_park())
		give_up("give a copy its own descriptors");
	drop_order();
	report_missing();
	source.report.is_holding = table_is_held();
	source.report.has_no_files = !table_is_held() && !survey_has(KIND_FILE);
	jobs_ready_with(&source.report);
	source.report = (struct ready_report){0};
	for (;;) {
		jobs_next_while_parked(&job);
		if (job.kind == JOB_RELEASE) {
			table_release();
			jobs_finish_while_parked();
		} else if (job.kind != JOB_COPY) {
			_exit(0);
		} else {
			if (take_order(&job))
				spawn_from_parked();
			drop_order();
		}
	}
}

/* Tells an isolated fork's keeper which process is its worker. */
static void
announce(void)
{
	struct fd_parcel listener = {{rename_listener}, rename_listener >= 0};

	if (!link_pass_parcel(parcel.fds[LAUNCH_LINK],
	                      &(struct link_message){.type = LINK_STARTED, .cutoff.pid = getpid()},
	                      &listener))
		_exit(1);
	fd_close(&rename_listener);
}

static void
go_live(void)
{
	struct buf why = {0};

	if (!workspace_enter(&parcel, &order, flags, &why)) {
		link_report_failure(parcel.fds[LAUNCH_LINK], ERROR_LIMIT, buf_string(&why));
		_exit(1);
	}
	if (!descriptors_renew(&parcel.fds[LAUNCH_STDOUT], &order, flags))
		give_up("give a copy its own descriptors");
	if (how.kind != FORK_PLAIN) {
		thread_state_take_new_id();
		thread_state_restore(&source.main_thread);
	}
	rename_listener = flags & JOB_OVERLAY ? rename_filter_install() : -1;
	jobs_begin_copy();
	/* Before the threads run: they might unmap memory, or close the parcel's descriptors. */
	report_missing();
	if (source.threads != THREADS_STOPPED)
		threads_forget();
	else if (!threads_make())
		give_up("give a copy its threads");
	if (flags & JOB_ISOLATE)
		announce();
	drop_order();
	restore_file_limit();
	if (source.threads == THREADS_STOPPED)
		threads_start();
	if (!inodes_enforce() || !journals_enforce())
		fatal("cannot redirect the libraries' calls on files: %m");
}

/* Every copy starts here. Returns only in a live copy. */
static void
begin(void)
{
	if (how.kind == FORK_TO_HOLD ? !table_hold()
	                             : how.kind == FORK_TO_TAKE_OVER && !table_take_over(&parcel))
		_exit(1);
	if (how.kind < FORK_TO_HOLD)
		table_forget();
	if (source.threads == THREADS_LEFT_BEHIND)
		survey_drop_closed();
	if (!jobs_change_channel(parcel.fds[LAUNCH_CHANNEL]))
		give_up("give a copy its channel");
	if (flags & JOB_PARK)
		park();
	go_live();
}

/*
 * Stops the other threads and takes the survey. Returns why the threads cannot be copied, or NULL.
 * A GPU driver relies on its atfork handler to keep a child away from the parent's GPU.
 */
static const char *
stop_and_survey(bool *is_surveyed)
{
	const char *why_not = threads_stop();

	if (why_not || !(*is_surveyed = survey_take(&parcel, true)) || !survey_has(KIND_GPU))
		return why_not;
	threads_release();
	*is_surveyed = false;
	return "a GPU driver is loaded";
}

/* Stops the other threads if possible. If no fork would be safe, reports that and returns false. */
static bool
stop_threads(bool *is_surveyed)
{
	bool has_others = threads_exist();
	const char *why_not = has_others ? stop_and_survey(is_surveyed) : NULL;
	char refusal[256];

	source.threads = why_not      ? THREADS_LEFT_BEHIND
	                 : has_others ? THREADS_STOPPED
	                              : THREADS_NONE;
	if (!why_not || fallback_prepare(why_not))
		return true;
	snprintf(refusal, sizeof(refusal), "its threads are busy, and cannot be copied because %s",
	         why_not);
	link_report_failure(parcel.fds[LAUNCH_LINK], ERROR_LIMIT, refusal);
	return false;
}

/* False if the idle kernel could change without is_precopy_current() noticing. */
static bool
suits_precopy(void)
{
	return !source.runs_when_idle && !source.has_subprocesses &&
	       descriptors_are_self_contained() &&
	       (source.threads == THREADS_NONE ||
	        (source.threads == THREADS_STOPPED && threads_all_wait()));
}

static bool
is_precopy_current(void)
{
	return jobs_came_straight_after(precopy_job) &&
	       !(source.threads == THREADS_NONE ? threads_exist() : threads_have_woken()) &&
	       !stale_has_any_file_changed();
}

static void
spawn_from_live(bool is_surveyed)
{
	bool is_alone = source.threads != THREADS_LEFT_BEHIND;

	if (!is_surveyed && !survey_take(&parcel, is_alone)) {
		pair_report(&parcel, "list the kernel's descriptors");
		return;
	}
	source.report.suits_precopy = suits_precopy();
	if (flags & JOB_AHEAD && !(source.report.suits_precopy && mappings_read())) {
		link_report_failure(parcel.fds[LAUNCH_LINK], ERROR_UNSUPPORTED, "");
		return;
	}
	if (flags & JOB_AHEAD)
		prefault_choose();
	if (source.threads == THREADS_STOPPED)
		source.mapped_pages = count_mapped_pages();
	how.kind = is_alone && flags & JOB_PARK && flags & JOB_HOLD && table_prepare()
	               ? FORK_TO_HOLD
	           : source.threads == THREADS_STOPPED ? FORK_BARE
	                                               : FORK_PLAIN;
	if (how.kind != FORK_PLAIN)
		thread_state_save(&source.main_thread);
	if (!spawn_copy(&how))
		return;
	if (flags & JOB_AHEAD) {
		precopy_job = jobs_number();
		prefault_apply();
	}
	files_await_tick();
}

static void
set_mask(const sigset_t *mask, sigset_t *old)
{
	if (pthread_sigmask(SIG_SETMASK, mask, old) != 0)
		fatal("cannot set the signal mask");
}

static void
copy_live(void (*before_fork)(void))
{
	bool is_surveyed = false;
	sigset_t all;

	if (!stop_threads(&is_surveyed))
		return;
	if (source.threads != THREADS_STOPPED && before_fork)
		before_fork();
	/* No handler may run on a borrowed stack, or in a parked copy. */
	sigfillset(&all);
	set_mask(&all, &source.mask);
	workspace_note_directory();
	raise_file_limit();
	spawn_from_live(is_surveyed);
	restore_file_limit();
	drop_order();
	if (source.threads == THREADS_STOPPED)
		threads_release();
	set_mask(&source.mask, NULL);
}

bool
copies_reuse(const struct job *job)
{
	if (job->kind != JOB_COPY || !(job->flags & JOB_REUSE) || !is_precopy_current())
		return false;
	if (take_order(job)) {
		footprint_begin_step(flags);
		link_report_failure(parcel.fds[LAUNCH_LINK], ERROR_EXISTS, "");
	}
	drop_order();
	return true;
}

struct copy
copies_make(const struct job *job, void (*before_fork)(void), bool runs_when_idle)
{
	static jmp_buf start;

	if (copies_reuse(job))
		return (struct copy){.flags = job->flags};
	precopy_job = 0;
	source.runs_when_idle = runs_when_idle;
	source.has_subprocesses = subprocesses_exist(job->flags & JOB_AHEAD);
	source.report = (struct ready_report){0};
	footprint_measure(job->flags, &source.report);
	subprocesses_prepare_copy();
	/* Called early, because the first call allocates. */
	(void)thread_state_is_supported();
	how.start = &start;
	if (_setjmp(start) == 0) {
		if (take_order(job))
			copy_live(before_fork);
		drop_order();
		return (struct copy){.flags = job->flags};
	}
	begin();
	set_mask(&source.mask, NULL);
	return (struct copy){true, source.threads == THREADS_STOPPED, flags};
}

void
copies_ready(void)
{
	pipes_hang_up();
	jobs_ready();
}
