#include "supervisor/kernel/spawned.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/alloc.h"
#include "supervisor/kernel/worker_state.h"

struct worker *
spawned_start(const struct spawned_options *options, const struct worker_events *events,
              void *owner)
{
	struct worker *process = worker_create(events, owner);
	struct order *order = &process->order;
	bool is_joining = options->kernel->family->has_namespaces;

	/* Every launch carries a channel, but a process has no use for it. */
	channel_close(process);
	process->is_process = true;
	process->has_input = options->program.process.has_input || options->program.process.rows;
	process->cutoff = LINK_SPARE_ALL;
	process->mounts = -1;
	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		process->output_pipes[stream].is_raw = true;
	worker_set_limits(process, options->limits);
	options->limits->spawned++;

	order->plan = plan_retain(options->plan);
	order_set_launch(order, options->launch, -1);
	replace_string(&order->launch.cwd, xstrdup(options->cwd));
	if (!is_joining)
		family_begin(process, options->launch);
	if ((!is_joining || worker_join(process, options->kernel)) && !process->failure)
		worker_start_directly(process, &options->program);
	return process;
}

static bool
read_terminal(struct worker *process)
{
	struct output_pipe *pipe = &process->output_pipes[STREAM_STDOUT];
	int fd = fcntl(process->input, F_DUPFD_CLOEXEC, 0);

	output_pipe_close(pipe);
	output_pipe_open(pipe, fd, pipe->handle, pipe->context);
	pipe->is_raw = true;
	return fd >= 0;
}

void
spawned_accept(struct worker *process, int32_t pid, struct fd_parcel *parcel)
{
	process->said_ready = true;
	process->inner_pid = pid;
	process->pid = process->family->has_namespaces ? 0 : pid;
	if (parcel->count > 0)
		process->input = parcel->fds[--parcel->count];
	if (process->has_input && (process->input < 0 || !fd_set_nonblocking(process->input) ||
	                           (isatty(process->input) && !read_terminal(process))))
		worker_reject(process, "has no descriptor left for its input" SEE_RUNBOOK(
		                           "out-of-resources"));
	limit_monitor_add(process);
	worker_announce_if_ready(process);
}

pid_t
spawned_pid(const struct worker *process)
{
	return process->inner_pid;
}

int
spawned_take_input(struct worker *process)
{
	int fd = process->input;

	process->input = -1;
	return fd;
}

bool
spawned_signal(struct worker *process, int signal)
{
	return worker_tell_keeper(process, &(struct link_message){LINK_SIGNAL, .signal = signal});
}

void
spawned_hold_output(struct worker *process, bool is_held)
{
	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		output_pipe_hold(&process->output_pipes[stream], is_held);
}

const struct worker *
spawned_find_joinable(const struct worker_limits *limits)
{
	const struct worker *worker;

	if (limits->spawned == 0)
		return NULL;
	LIST_FOREACH (worker, &limits->workers, limits_entry)
		if (worker->is_process && worker_is_ready(worker) && !worker->killed &&
		    worker_is_joinable(worker))
			return worker;
	return NULL;
}
