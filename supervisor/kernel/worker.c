#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/exit_status.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/proctree.h"
#include "supervisor/kernel/worker_state.h"
#include "supervisor/sandbox/filter.h"

#define START_SECONDS (TEMPLATE_WARM_SECONDS + 30)
#define KILL_SECONDS 5
#define RELEASE_SECONDS 10
#define KILLED_EXIT_CODE (128 + SIGKILL)

static size_t count;

size_t
workers_count(void)
{
	return count;
}

bool
worker_is_ready(const struct worker *worker)
{
	return worker->keeper && worker->said_ready;
}

pid_t
worker_pid(const struct worker *worker)
{
	return worker_is_ready(worker) ? worker->pid : 0;
}

const struct copy_report *
worker_report(const struct worker *worker)
{
	return &worker->report;
}

void
worker_hand_over(struct worker *worker, const struct worker_events *events, void *owner)
{
	worker->events = events;
	worker->owner = owner;
}

void
worker_set_limits(struct worker *worker, struct worker_limits *limits)
{
	if (worker->limits)
		return;
	worker->limits = limits;
	LIST_INSERT_HEAD(&limits->workers, worker, limits_entry);
}

void
worker_mark_as_background_run(struct worker *worker, struct worker *kernel)
{
	worker->is_background_run = true;
	/* The next limit monitor tells the kernel's keeper of its rival. */
	if (kernel && worker->limits->memory_mb)
		limit_monitor_add(kernel);
}

unsigned
worker_depth(const struct worker *worker)
{
	return worker->depth;
}

bool
worker_tell_keeper(struct worker *worker, struct link_message *message)
{
	message->members = worker->family->members;
	return link_send(worker->link.fd, message);
}

void
worker_order_kill(struct worker *worker)
{
	worker->killed = true;
	channel_stop(worker);
	limit_monitor_remove(worker);
	eviction_remove(worker);
	order_cancel(&worker->order);
	/* If this cannot be sent the keeper has gone, and the link is about to say so. */
	if (worker->link.fd >= 0) {
		(void)worker_tell_keeper(
		    worker, &(struct link_message){.type = LINK_KILL, .cutoff = worker->cutoff});
		deadline_set(&worker->deadline, KILL_SECONDS);
	}
}

void
worker_kill(struct worker *worker)
{
	if (!worker->killed)
		worker_order_kill(worker);
}

void
worker_finish(struct worker *worker, double seconds, bool run_handlers)
{
	worker_spare(worker, NULL);
	if (worker->killed || worker->finishing)
		return;
	if (!worker->has_run_cell || worker->job) {
		worker_kill(worker);
		return;
	}
	worker->finishing = true;
	channel_stop(worker);
	deadline_set(&worker->deadline, MAX(seconds, DEADLINE_NOW));
	worker_send_job(worker, JOB_FINISH,
	                (struct job_header){
	                    .flags = run_handlers && !worker->family->has_forked ? 0 : JOB_SHARED},
	                NULL, NULL, 0);
}

bool
worker_is_holding(const struct worker *worker)
{
	return worker->is_holding;
}

void
workers_release(struct worker_limits *limits)
{
	struct worker *worker;

	LIST_FOREACH (worker, &limits->workers, limits_entry)
		if (worker->is_holding && !worker->killed) {
			deadline_set(&worker->deadline, RELEASE_SECONDS);
			channel_order_release(worker);
		}
}

bool
workers_have_let_go(const struct worker_limits *limits)
{
	const struct worker *worker;

	LIST_FOREACH (worker, &limits->workers, limits_entry)
		if (worker->killed || worker->is_releasing)
			return false;
	return true;
}

bool
workers_include(const struct worker_limits *limits, const struct worker *worker)
{
	const struct worker *member;

	LIST_FOREACH (member, &limits->workers, limits_entry)
		if (member == worker)
			return !member->killed;
	return false;
}

void
worker_reject(struct worker *worker, const char *offence)
{
	if (!worker->killed)
		worker->fault = xasprintf("the kernel %s, and was killed", offence);
	worker_kill(worker);
}

void
worker_interrupt(struct worker *worker)
{
	struct link_message message = {.type = LINK_INTERRUPT, .interrupt.job = worker->last_job};

	message.interrupt.spared_count = worker->spared.len / sizeof(int32_t);
	if (worker->spared.len > 0)
		memcpy(message.interrupt.spared, worker->spared.data, worker->spared.len);
	/* The job stays open until the keeper is done, or the next one's children might be hit. */
	channel_hold(worker, &message);
}

static void
on_output(struct output_pipe *output_pipe, const char *text, size_t len)
{
	struct worker *worker = output_pipe->context;

	if (worker->events->output)
		worker->events->output(worker->owner, output_pipe - worker->output_pipes, text,
		                       len);
}

bool
worker_has_pipe(const struct worker *worker, enum stream stream, uint64_t inode)
{
	struct stat status;

	return fstat(worker->output_pipes[stream].reader.fd, &status) == 0 &&
	       status.st_ino == inode;
}

void
worker_drain(struct worker *worker)
{
	for (enum stream stream = 0; stream < STREAMS; stream++)
		output_pipe_drain(&worker->output_pipes[stream]);
}

void
worker_end_output(struct worker *worker)
{
	worker_drain(worker);
	for (enum stream stream = 0; stream < STREAMS; stream++)
		output_pipe_end_text(&worker->output_pipes[stream]);
}

void
worker_announce_if_ready(struct worker *worker)
{
	if (!worker_is_ready(worker) || worker->killed)
		return;
	deadline_stop(&worker->deadline);
	if (worker->events->ready)
		worker->events->ready(worker->owner);
}

static void
leave_family(struct worker *worker)
{
	struct family *family = worker->family;

	if (worker->link.fd != family->link)
		fd_close(&worker->link.fd);
	if (--family->members == 0) {
		fd_close(&family->link);
		fd_close(&family->workspace.fd);
		free(family);
	}
}

static void
release(struct worker *worker)
{
	worker->killed = true;
	order_cancel(&worker->order);
	limit_monitor_remove(worker);
	eviction_remove(worker);
	channel_close(worker);
	ev_io_stop(EV_DEFAULT, &worker->link);
	deadline_stop(&worker->deadline);
	for (enum stream stream = 0; stream < STREAMS; stream++)
		output_pipe_close(&worker->output_pipes[stream]);
	if (worker->limits)
		LIST_REMOVE(worker, limits_entry);
	if (worker->limits && worker->is_survivors)
		worker->limits->survivors--;
	leave_family(worker);
	count--;
}

/* Leaves it only its link, its pipes, and its place in its family and under its limits. */
static void
become_survivors(struct worker *worker)
{
	channel_close(worker);
	worker->job = 0;
	worker->is_survivors = worker->finishing = true;
	worker->limits->survivors++;
}

/* For a report of survivors. False if more are to be killed, and another report is to come. */
static bool
accept_survivors(struct worker *worker, struct link_cutoff spared)
{
	if (link_cutoff_is_before(worker->cutoff, spared) || !worker->cutoff.pid) {
		worker_kill(worker);
		return false;
	}
	worker->cutoff = spared;
	worker->killed = false;
	deadline_stop(&worker->deadline);
	/* Their keeper may not have been told the limits yet. */
	limit_monitor_add(worker);
	return true;
}

/* Without its keeper, what a worker started falls to us. Its group is what we can still tell. */
static void
kill_orphans(pid_t group)
{
	struct proctree tree = {0};

	/* A whole family can end at once, so an empty group must not cost a search. */
	if (kill(-group, 0) < 0 && errno == ESRCH)
		return;
	if (!proctree_add(&tree, getpid(), NULL))
		log_warning("cannot list what process %d has left: %m", group);
	for (size_t i = 0; i < tree.count; i++)
		if (tree.items[i].group == group)
			process_signal(&tree.items[i], SIGKILL);
	proctree_free(&tree);
}

static char *
describe_end(const struct worker *worker, const struct link_end *report, enum error_code *code)
{
	if (worker->is_survivors) {
		*code = report->survivors_breach ? ERROR_LIMIT : ERROR_NONE;
		return xstrdup("the processes that earlier cells left running have ended");
	}
	if (worker->limits && report->breach == BREACH_MEMORY) {
		*code = ERROR_OUT_OF_MEMORY;
		return xasprintf("the session reached %" PRIu64 " MiB, with memory_mb at %" PRIu64
		                 ", and the kernel was killed",
		                 report->peak_rss_kb / KIB, worker->limits->memory_mb);
	}
	if (worker->limits && report->breach == BREACH_PROCESSES) {
		*code = ERROR_LIMIT;
		return xasprintf("the session went past its limit of %" PRIu32
		                 " processes, or %" PRIu64 " threads, and the kernel was killed",
		                 worker->limits->processes,
		                 link_max_tasks(worker->limits->processes));
	}
	char *how = exit_status_describe(report->wait_status);
	replace_string(&how, xasprintf("the kernel %s", how));
	return how;
}

/* `report` is NULL if the keeper gave none. */
static void
finish(struct worker *worker, const struct link_end *report)
{
	struct worker_end end = {.code = ERROR_KERNEL_DIED, .exit_code = KILLED_EXIT_CODE};

	/* A job that ended just before its kernel did has still ended. */
	if (!report || !report->breach)
		channel_read_last(worker);
	worker_end_output(worker);
	if (report && report->spared.pid) {
		if (!accept_survivors(worker, report->spared) || worker->is_survivors)
			return;
		end.survivors = worker;
	}

	if (report) {
		if (!worker->fault)
			worker->fault = describe_end(worker, report, &end.code);
		end.exit_code = exit_status_code(report->wait_status);
		end.cpu_s = fmax(0, report->total_cpu_s - worker->total_cpu_s);
		end.peak_rss_kb = report->peak_rss_kb;
	} else if (worker_is_ready(worker)) {
		kill_orphans(worker->pid);
	} else if (!worker->keeper && !worker->fault) {
		order_note_lost(&worker->order);
	}
	if (!worker_is_ready(worker))
		end.code = worker->failure ?: ERROR_NO_KERNEL;
	end.unexplained = !worker->fault;
	end.cause = worker->fault ?: "the kernel's keeper was killed, and the kernel with it";

	/* First, so that its descriptors are free for its successor. */
	if (end.survivors)
		become_survivors(worker);
	else
		release(worker);
	worker->events->ended(worker->owner, &end);
	replace_string(&worker->fault, NULL);
	if (!end.survivors)
		free(worker);
}

static void
on_link(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	struct worker *worker = CONTAINER_OF(watcher, struct worker, link);
	struct link_message message;
	struct fd_parcel parcel = {0};
	/* No cell has held a first keeper's link, so only that link may bring a descriptor. */
	bool is_starting_family = !worker->keeper && watcher->fd == worker->family->link;
	int got = link_receive(watcher->fd, &message, is_starting_family ? &parcel : NULL);

	if (got == 0)
		return;
	if (got > 0 && message.type == LINK_WORKSPACE && is_starting_family) {
		host_workspace_accept(worker, &message.workspace, &parcel);
	} else if (got > 0 && message.type == LINK_STARTED && !worker->keeper &&
	           message.cutoff.pid > 0) {
		worker->keeper = message.cutoff.pid;
		worker->keeper_start_time = message.cutoff.start_time;
		worker_announce_if_ready(worker);
	} else if (got > 0 && message.type == LINK_ACKNOWLEDGE &&
	           (worker->held || worker->killed || worker->is_survivors)) {
		channel_release(worker);
	} else if (got > 0 && message.type == LINK_OOM_KILL && worker->limits) {
		limit_monitor_forward_oom_kill(worker, &message);
	} else if (got > 0 && message.type == LINK_EVICT && worker->limits) {
		eviction_make_room(worker->limits);
	} else if (got > 0 && message.type == LINK_FAILED) {
		const char *text = message.failure.message;

		worker->failure = MIN(message.failure.code, ERROR_CODES - 1);
		replace_string(&worker->fault,
		               xstrndup(text, strnlen(text, sizeof(message.failure.message))));
		finish(worker, NULL);
	} else {
		finish(worker, got > 0 && message.type == LINK_ENDED ? &message.end : NULL);
	}
	fd_parcel_close(&parcel);
}

static void
on_deadline(struct deadline *deadline)
{
	struct worker *worker = CONTAINER_OF(deadline, struct worker, deadline);

	if (!worker->killed && worker->is_releasing) {
		worker_reject(worker, "did not release its files");
		return;
	}
	if (!worker->killed && !worker->failure) {
		/* Its template may have hung. */
		if (!worker->finishing && worker->link.fd == worker->family->link)
			templates_retire();
		worker_reject(worker,
		              worker->finishing ? "was slow to finish" : "did not become ready");
		return;
	}
	if (!worker->fault) {
		worker->fault = xstrdup("the kernel was killed, but is slow to end");
		log_warning("process %d has not ended %d seconds after it was killed", worker->pid,
		            KILL_SECONDS);
	}
	finish(worker, NULL);
}

/* Makes each of the LAUNCH_FDS, with one end in `ours` and the other in `theirs`. */
static bool
make_ends(int *ours, struct fd_parcel *theirs)
{
	for (enum launch_fd which = 0; which < LAUNCH_FDS; which++) {
		int kind = which == LAUNCH_LINK ? SOCK_SEQPACKET : SOCK_STREAM, pair[2];

		if ((which == LAUNCH_STDOUT || which == LAUNCH_STDERR
		         ? pipe2(pair, O_CLOEXEC)
		         : socketpair(AF_UNIX, kind | SOCK_CLOEXEC, 0, pair)) < 0)
			return false;
		ours[which] = pair[0];
		theirs->fds[theirs->count++] = pair[1];
		if (!fd_set_nonblocking(pair[0]))
			return false;
	}
	return setsockopt(ours[LAUNCH_CHANNEL], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) ==
	       0;
}

/* Its `order.parcel` is then to be sent to whatever will fork it, unless it has a `failure`. */
static struct worker *
create(const struct worker_events *events, void *owner)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));
	int fds[LAUNCH_FDS] = {-1, -1, -1, -1};

	count++;
	worker_hand_over(worker, events, owner);
	if (!make_ends(fds, &worker->order.parcel)) {
		worker->failure = ERROR_LIMIT;
		worker->fault =
		    xasprintf("cannot start a kernel: %m" SEE_RUNBOOK("out-of-resources"));
		order_cancel(&worker->order);
		for (size_t i = 0; i < LAUNCH_FDS; i++)
			fd_close(&fds[i]);
	}
	channel_open(worker, fds[LAUNCH_CHANNEL]);
	output_pipe_open(&worker->output_pipes[STREAM_STDOUT], fds[LAUNCH_STDOUT], on_output,
	                 worker);
	output_pipe_open(&worker->output_pipes[STREAM_STDERR], fds[LAUNCH_STDERR], on_output,
	                 worker);
	ev_io_init(&worker->link, on_link, fds[LAUNCH_LINK], EV_READ);
	if (!worker->failure)
		ev_io_start(EV_DEFAULT, &worker->link);
	deadline_init(&worker->deadline, on_deadline);
	deadline_set(&worker->deadline, worker->failure ? DEADLINE_NOW : START_SECONDS);
	return worker;
}

struct worker *
worker_start(const struct template_key *template_key, const struct launch *launch, int tree,
             const struct worker_events *events, void *owner)
{
	struct worker *worker = create(events, owner);

	worker->family = xcalloc(1, sizeof(*worker->family));
	*worker->family =
	    (struct family){.members = 1,
	                    .link = worker->link.fd,
	                    .workspace.fd = -1,
	                    .has_namespaces = launch->isolation == ISOLATION_NAMESPACES};
	if (tree >= 0)
		worker->order.parcel.fds[worker->order.parcel.count++] = tree;
	if (!worker->failure)
		template_order(template_key, launch, &worker->order);
	return worker;
}

/* So that the first keeper spares the copy, and allows for it, from the moment that it exists. */
static bool
announce_member(struct family *family)
{
	return link_send(family->link, &(struct link_message){.type = LINK_MEMBERS,
	                                                      .members = ++family->members});
}

struct worker *
worker_copy(struct worker *source, const struct copy_wishes *wishes,
            const struct worker_events *events, void *owner)
{
	static char keeper[PATH_MAX];
	struct worker *worker = create(events, owner);
	struct fd_parcel *parcel = &worker->order.parcel;
	struct copy_order order = {0};

	if (!keeper[0]) {
		char *path = path_in_prefix("lib/cellar/keeper");

		snprintf(keeper, sizeof(keeper), "%s", path);
		free(path);
	}
	memcpy(order.keeper, keeper, sizeof(keeper));
	snprintf(order.old_workspace, PATH_MAX, "%s", wishes->old_workspace ?: "");
	snprintf(order.new_workspace, PATH_MAX, "%s", wishes->new_workspace ?: "");
	worker->family = source->family;
	worker->family->has_forked |= wishes->is_fork;
	worker->has_run_cell = source->has_run_cell;
	worker->depth = source->depth;
	if (wishes->mount >= 0) {
		parcel->fds[parcel->count++] = wishes->mount;
		order.key = filter_key();
		worker->depth++;
	}
	/* The first keeper checks the whole family, so it needs the limits even before any cell. */
	if (!source->has_run_cell && source->link.fd == source->family->link)
		limit_monitor_add(source);
	/* If the first keeper is behind, an earlier message has told it that there are copies. */
	(void)announce_member(worker->family);
	if (!worker->failure)
		channel_order_copy(source, wishes->flags, &order, parcel);
	return worker;
}

void
worker_defer_events(struct worker *worker)
{
	channel_stop(worker);
	ev_io_stop(EV_DEFAULT, &worker->link);
	deadline_stop(&worker->deadline);
}

void
worker_resume_events(struct worker *worker)
{
	if (!worker->failure)
		ev_io_start(EV_DEFAULT, &worker->link);
	if (!worker->failure && !worker->killed)
		channel_release(worker);
	deadline_set(&worker->deadline, worker->failure  ? DEADLINE_NOW
	                                : worker->killed ? KILL_SECONDS
	                                                 : START_SECONDS);
}
