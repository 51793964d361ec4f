/* Making and copying workers, and reading their keepers' messages and their output. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/path.h"
#include "supervisor/kernel/worker_state.h"
#include "supervisor/sandbox/filter.h"

#define START_SECONDS (TEMPLATE_WARM_SECONDS + 30)

static size_t count;

size_t
workers_count(void)
{
	return count;
}

bool
worker_is_ready(const struct worker *worker)
{
	return worker->keeper && worker->said_ready && !worker->is_unverified;
}

pid_t
worker_pid(const struct worker *worker)
{
	return worker_is_ready(worker) ? worker->pid : 0;
}

const struct ready_report *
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

unsigned
worker_depth(const struct worker *worker)
{
	return worker->family->depth + worker->depth;
}

const char *
worker_noun(const struct worker *worker)
{
	return worker->is_process ? "process" : "kernel";
}

bool
worker_tell_keeper(struct worker *worker, struct link_message *message)
{
	message->members = worker->family->members;
	return link_send(worker->link.fd, message);
}

static void
on_output(struct output_pipe *pipe, const char *text, size_t len)
{
	struct worker *worker = pipe->context;

	if (worker->events->output)
		worker->events->output(worker->owner, pipe - worker->output_pipes, text, len);
}

bool
worker_has_pipe(const struct worker *worker, enum std_stream stream, uint64_t inode)
{
	struct stat status;

	return fstat(worker->output_pipes[stream].reader.fd, &status) == 0 &&
	       status.st_ino == inode;
}

void
worker_drain(struct worker *worker)
{
	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		output_pipe_drain(&worker->output_pipes[stream]);
}

void
worker_end_output(struct worker *worker)
{
	worker_drain(worker);
	for (enum std_stream stream = 0; stream < STREAMS; stream++)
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
family_remove_member(struct family *family)
{
	if (--family->members > 0)
		return;
	proxy_free(family->proxy);
	fd_close(&family->link);
	fd_close(&family->workspace.fd);
	builder_release(family->builder);
	builder_release(family->forks_builder);
	plan_release(family->plan);
	if (family->parent)
		family_remove_member(family->parent);
	free(family);
}

static void
leave_family(struct worker *worker)
{
	if (worker->link.fd != worker->family->link)
		fd_close(&worker->link.fd);
	family_remove_member(worker->family);
}

void
worker_close(struct worker *worker)
{
	worker->killed = true;
	planning_cancel(&worker->planning);
	isolated_cancel(worker);
	order_free(&worker->order);
	limit_monitor_remove(worker);
	eviction_remove(worker);
	channel_close(worker);
	ev_io_stop(EV_DEFAULT, &worker->link);
	deadline_stop(&worker->deadline);
	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		output_pipe_close(&worker->output_pipes[stream]);
	if (worker->limits)
		LIST_REMOVE(worker, limits_entry);
	if (worker->limits && worker->is_process)
		worker->limits->spawned--;
	else if (worker->limits && worker->is_survivors)
		worker->limits->survivors--;
	fd_close(&worker->input);
	fd_parcel_close(&worker->nested);
	leave_family(worker);
	count--;
}

static void
on_link(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	struct worker *worker = CONTAINER_OF(watcher, struct worker, link);
	struct link_message message;
	struct fd_parcel parcel = {0};
	/* Only a link that no cell has held may bring a descriptor. */
	bool is_starting_family = !worker->keeper && watcher->fd == worker->family->link;
	bool is_spawning = worker->is_process && !worker->said_ready;
	int got =
	    link_receive(watcher->fd, &message, is_starting_family || is_spawning ? &parcel : NULL);

	if (got == 0)
		return;
	if (got > 0 && message.type == LINK_WORKSPACE && is_starting_family) {
		host_workspace_accept(worker, &message.workspace, &parcel);
	} else if (got > 0 && message.type == LINK_SANDBOX && is_starting_family &&
	           worker->family->parent) {
		if (worker->source)
			isolated_take_sandbox(worker, &parcel);
	} else if (got > 0 && message.type == LINK_SANDBOX && is_starting_family) {
		if (!worker->family->builder)
			worker->family->builder = builder_retain(worker->order.builder);
		order_take_sandbox(&worker->order, &parcel);
	} else if (got > 0 && message.type == LINK_LISTENERS && is_starting_family) {
		worker_accept_listeners(worker, &message.listeners, &parcel);
	} else if (got > 0 && message.type == LINK_SPAWNED && is_spawning) {
		spawned_accept(worker, message.pid, &parcel);
	} else if (got > 0 && message.type == LINK_STARTED && !worker->keeper &&
	           message.cutoff.pid > 0) {
		worker->keeper = message.cutoff.pid;
		worker->keeper_start_time = message.cutoff.start_time;
		worker_announce_if_ready(worker);
	} else if (got > 0 && message.type == LINK_ACKNOWLEDGE &&
	           (worker->held || worker->killed || worker->is_survivors)) {
		channel_resume(worker);
	} else if (got > 0 && message.type == LINK_OOM_KILL && worker->limits) {
		limit_monitor_forward_oom_kill(worker, &message);
	} else if (got > 0 && message.type == LINK_EVICT && worker->limits) {
		eviction_make_room(worker->limits);
	} else if (got > 0 && message.type == LINK_FAILED) {
		const char *text = message.failure.message;

		worker->failure = MIN(message.failure.code, ERROR_CODES - 1);
		replace_string(&worker->fault,
		               xstrndup(text, strnlen(text, sizeof(message.failure.message))));
		worker_report_end(worker, NULL);
	} else {
		worker_report_end(worker,
		                  got > 0 && message.type == LINK_ENDED ? &message.end : NULL);
	}
	fd_parcel_close(&parcel);
}

/* Makes each of the LAUNCH_FDS, with one end in `ours` and the other in `theirs`. */
static bool
make_descriptors(int *ours, struct fd_parcel *theirs)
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

struct worker *
worker_create(const struct worker_events *events, void *owner)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));
	int fds[LAUNCH_FDS] = {-1, -1, -1, -1};

	count++;
	worker->input = -1;
	worker_hand_over(worker, events, owner);
	if (!make_descriptors(fds, &worker->order.parcel)) {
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
	deadline_init(&worker->deadline, worker_on_deadline);
	deadline_set(&worker->deadline, worker->failure ? DEADLINE_NOW : START_SECONDS);
	return worker;
}

static void
family_add_member(struct family *family)
{
	/* If the link is full, an earlier message has already told the keeper of other members. */
	(void)link_send(family->link,
	                &(struct link_message){.type = LINK_MEMBERS, .members = ++family->members});
}

void
family_add(struct family *family, struct worker *worker)
{
	worker->family = family;
	family_add_member(family);
}

void
family_nest(struct family *family, const struct worker *source)
{
	family->parent = source->family;
	family->depth = worker_depth(source) + 1;
	family_add_member(family->parent);
}

struct worker *
worker_copy(struct worker *source, const struct copy_options *options,
            const struct worker_events *events, void *owner)
{
	static char keeper[PATH_MAX];

	if (options->into) {
		worker_hand_over(options->into, events, owner);
		isolated_order(options->into, source, options->flags);
		return options->into;
	}

	struct worker *worker = worker_create(events, owner);
	struct fd_parcel *parcel = &worker->order.parcel;
	struct copy_order order = {0};

	if (!keeper[0]) {
		char *path = path_in_prefix("lib/cellar/keeper");

		snprintf(keeper, sizeof(keeper), "%s", path);
		free(path);
	}
	memcpy(order.keeper, keeper, sizeof(keeper));
	snprintf(order.old_workspace, PATH_MAX, "%s", options->old_workspace ?: "");
	snprintf(order.new_workspace, PATH_MAX, "%s", options->new_workspace ?: "");
	source->family->has_forked |= options->is_fork;
	worker->has_run_cell = source->has_run_cell;
	worker->depth = source->depth;
	worker->is_precopy = options->flags & JOB_AHEAD;
	if (options->mount >= 0) {
		parcel->fds[parcel->count++] = options->mount;
		order.key = filter_key();
		worker->depth++;
	}
	/* The first keeper checks the whole family, so it needs the limits even before any cell. */
	if (!source->has_run_cell && source->link.fd == source->family->link)
		limit_monitor_add(source);
	family_add(source->family, worker);
	if (!worker->failure)
		channel_order_copy(source, options->flags, &order, parcel);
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
		channel_resume(worker);
	deadline_set(&worker->deadline, worker->failure  ? DEADLINE_NOW
	                                : worker->killed ? KILL_SECONDS
	                                                 : START_SECONDS);
}
