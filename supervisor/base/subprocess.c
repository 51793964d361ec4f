#include "supervisor/base/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/exit_status.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/proctree.h"
#include "protocol/errors.h"

/* With an introductory sentence, this much output fits in a struct link_failure. */
#define OUTPUT_BYTES 1500

/* How long a process has to die of SIGKILL before its owner stops waiting. */
#define KILL_SECONDS 5

#define SAMPLE_SECONDS 1
#define SHORTEST_WAIT_MICROSECONDS 100
#define LONGEST_WAIT_MICROSECONDS 10000

static void
close_output(struct subprocess *process)
{
	ev_io_stop(EV_DEFAULT, &process->reader);
	fd_close(&process->reader.fd);
}

static void
read_output(struct subprocess *process)
{
	if (process->reader.fd < 0)
		return;
	ssize_t got = buf_read(&process->output, process->reader.fd, 64 * KIB);

	if (got == 0 || (got < 0 && errno != EAGAIN))
		close_output(process);
	if (process->output.len > OUTPUT_BYTES)
		buf_consume(&process->output, process->output.len - OUTPUT_BYTES);
}

static void
on_output(struct ev_loop *loop UNUSED, ev_io *reader, int events UNUSED)
{
	read_output(CONTAINER_OF(reader, struct subprocess, reader));
}

const char *
subprocess_output(struct subprocess *process)
{
	struct buf *text = &process->output;

	read_output(process);
	while (text->len > 0 && text->data[text->len - 1] == '\n')
		buf_truncate(text, text->len - 1);
	return buf_string(text);
}

static void
stop_watching(struct subprocess *process)
{
	process->is_running = false;
	ev_child_stop(EV_DEFAULT, &process->child);
	ev_timer_stop(EV_DEFAULT, &process->sampler);
	deadline_stop(&process->deadline);
}

static void
report_end(struct subprocess *process)
{
	stop_watching(process);
	if (process->ended)
		process->ended(process);
}

static bool
is_end(int status)
{
	return WIFEXITED(status) || WIFSIGNALED(status);
}

/* libev reaps a child before it calls the watcher, and from then on the pid may be reused. */
static bool
is_reaped(const struct subprocess *process)
{
	return ev_is_pending(&process->child) && is_end(process->child.rstatus);
}

static void
send_signal(struct subprocess *process, int signal, double seconds_to_obey)
{
	if (!is_reaped(process) &&
	    kill(process->kills_group ? -process->pid : process->pid, signal) < 0 && errno != ESRCH)
		log_warning("cannot end process %d: %m", process->pid);
	process->last_signal = signal;
	deadline_set(&process->deadline, seconds_to_obey);
}

static bool
is_left_alone(const struct subprocess *process)
{
	return process->is_running && process->pid > 0 && !process->last_signal;
}

static void
kill_for(struct subprocess *process, enum subprocess_fault fault)
{
	if (!is_left_alone(process))
		return;
	process->fault = fault;
	ev_timer_stop(EV_DEFAULT, &process->sampler);
	if (process->grace > 0)
		send_signal(process, SIGTERM, process->grace);
	else
		send_signal(process, SIGKILL, KILL_SECONDS);
}

void
subprocess_kill(struct subprocess *process)
{
	kill_for(process, SUBPROCESS_NO_FAULT);
}

void
subprocess_kill_orphans(const struct subprocess *process)
{
	if (process->pid > 0 && kill(-process->pid, SIGKILL) < 0 && errno != ESRCH)
		log_warning("cannot end what process %d started: %m", process->pid);
}

/* Takes the next step against a process that is out of time. False if there is none left. */
static bool
escalate(struct subprocess *process)
{
	if (process->pid < 0)
		return false;
	if (process->last_signal == SIGKILL) {
		log_warning("process %d has not ended %d seconds after it was killed", process->pid,
		            KILL_SECONDS);
		process->status = W_EXITCODE(0, SIGKILL);
		return false;
	}
	if (process->last_signal)
		send_signal(process, SIGKILL, KILL_SECONDS);
	else
		kill_for(process, SUBPROCESS_OVERDUE);
	return true;
}

static void
on_deadline(struct deadline *deadline)
{
	struct subprocess *process = CONTAINER_OF(deadline, struct subprocess, deadline);

	if (!escalate(process))
		report_end(process);
}

void
subprocess_set_deadline(struct subprocess *process, double seconds)
{
	if (!is_left_alone(process))
		return;
	process->allowed_seconds = seconds;
	deadline_set(&process->deadline, seconds);
}

static void
on_sample(struct ev_loop *loop, ev_timer *sampler, int events UNUSED)
{
	struct subprocess *process = CONTAINER_OF(sampler, struct subprocess, sampler);

	/* After a late turn, libev would make up for the samples that it has missed. */
	ev_timer_again(loop, sampler);
	if (progress_sample(&process->progress, process->pid))
		kill_for(process, SUBPROCESS_STALLED);
}

/* The sampler runs only when it has to, so that an idle subprocess never wakes the loop. */
static void
update_sampler(struct subprocess *process)
{
	if (!is_left_alone(process) || !(process->is_stopped || process->expects_progress)) {
		ev_timer_stop(EV_DEFAULT, &process->sampler);
	} else if (!ev_is_active(&process->sampler)) {
		process->progress = (struct progress){0};
		ev_timer_again(EV_DEFAULT, &process->sampler);
	}
}

void
subprocess_expect_progress(struct subprocess *process, bool is_expected)
{
	process->expects_progress = is_expected;
	update_sampler(process);
}

static void
on_status(struct ev_loop *loop UNUSED, ev_child *child, int events UNUSED)
{
	struct subprocess *process = CONTAINER_OF(child, struct subprocess, child);

	if (is_end(child->rstatus)) {
		process->status = child->rstatus;
		report_end(process);
	} else {
		process->is_stopped = WIFSTOPPED(child->rstatus);
		update_sampler(process);
	}
}

void
subprocess_init(struct subprocess *process, subprocess_callback *ended)
{
	*process = (struct subprocess){.ended = ended, .pid = -1};
	ev_init(&process->child, on_status);
	deadline_init(&process->deadline, on_deadline);
	ev_timer_init(&process->sampler, on_sample, 0, SAMPLE_SECONDS);
	ev_io_init(&process->reader, on_output, -1, EV_READ);
}

void
subprocess_clear(struct subprocess *process)
{
	stop_watching(process);
	close_output(process);
	buf_free(&process->output);
	subprocess_init(process, process->ended);
}

void
subprocess_fail(struct subprocess *process)
{
	int cause = errno;

	process->is_running = true;
	process->fault = SUBPROCESS_NOT_STARTED;
	process->start_error = cause;
	process->status = W_EXITCODE(1, 0);
	deadline_set(&process->deadline, DEADLINE_NOW);
	errno = cause;
}

static bool
watch(struct subprocess *process, pid_t pid)
{
	if (pid < 0) {
		subprocess_fail(process);
		return false;
	}
	process->pid = pid;
	process->is_running = true;
	ev_child_set(&process->child, pid, true);
	ev_child_start(EV_DEFAULT, &process->child);
	return true;
}

bool
subprocess_spawn(struct subprocess *process, const struct spawn *how)
{
	int fds[FD_MAX_ARRANGED], output[2] = {-1, -1};
	struct spawn actual = *how;
	bool ok = true;

	actual.fds = fds;
	for (size_t i = 0; ok && i < MIN(how->fd_count, COUNT_OF(fds)); i++) {
		if (how->fds[i] == SUBPROCESS_OUTPUT && output[0] < 0)
			ok = pipe2(output, O_CLOEXEC) == 0 && fd_set_nonblocking(output[0]);
		fds[i] = how->fds[i] == SUBPROCESS_OUTPUT ? output[1] : how->fds[i];
	}
	ok = watch(process, ok ? spawn(&actual) : -1);
	fd_close(&output[1]);
	if (!ok)
		fd_close(&output[0]);
	if (output[0] >= 0) {
		ev_io_set(&process->reader, output[0], EV_READ);
		ev_io_start(EV_DEFAULT, &process->reader);
	}
	return ok;
}

bool
subprocess_fork(struct subprocess *process, int (*run)(void *context), void *context, int fd)
{
	const int kept[] = {STDERR_FILENO, STDERR_FILENO, STDERR_FILENO, [SUBPROCESS_FORK_FD] = fd};
	pid_t parent = getpid(), pid = fork();

	if (pid != 0)
		return watch(process, pid);
	if (!fd_arrange(kept, COUNT_OF(kept)) || !spawn_reset_signals() ||
	    signal(SIGPIPE, SIG_IGN) == SIG_ERR || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    prctl(PR_SET_NAME, "cellar-job") < 0 || getppid() != parent)
		_exit(1);
	_exit(run(context));
}

/* One step of waiting while the loop is not running. False when there is no more to wait for. */
static bool
poll_once(struct subprocess *process, double *next_sample)
{
	int status;
	pid_t pid = waitpid(process->pid, &status, WNOHANG | WUNTRACED | WCONTINUED);

	read_output(process);
	if (pid < 0)
		log_warning("cannot wait for process %d: %m", process->pid);
	if (pid > 0 && is_end(status))
		process->status = status;
	if (pid < 0 || (pid > 0 && is_end(status)))
		return false;
	if (pid > 0) {
		process->is_stopped = WIFSTOPPED(status);
		update_sampler(process);
	}
	if (ev_is_active(&process->sampler) && clock_now() >= *next_sample) {
		*next_sample = clock_now() + SAMPLE_SECONDS;
		on_sample(EV_DEFAULT, &process->sampler, EV_TIMER);
	}
	return deadline_left(&process->deadline) != DEADLINE_NOW || escalate(process);
}

void
subprocess_wait(struct subprocess *process)
{
	double began = clock_now(), next_sample = began + SAMPLE_SECONDS;

	if (is_reaped(process))
		process->status = process->child.rstatus;
	else if (process->is_running && process->pid > 0)
		/* The pauses grow with the wait, and so add at most a twentieth to it. */
		while (poll_once(process, &next_sample))
			(void)usleep(MIN(SHORTEST_WAIT_MICROSECONDS + (clock_now() - began) * 5e4,
			                 LONGEST_WAIT_MICROSECONDS));
	stop_watching(process);
}

char *
subprocess_describe_end(const struct subprocess *process)
{
	switch (process->fault) {
	case SUBPROCESS_NOT_STARTED:
		return xasprintf("cannot be started: %s", strerror(process->start_error));
	case SUBPROCESS_OVERDUE:
		return xasprintf("did not finish in %g seconds, and was killed",
		                 process->allowed_seconds);
	case SUBPROCESS_STALLED:
		return xasprintf("%s for %u seconds, and was killed" SEE_RUNBOOK("helper-stalled"),
		                 process->is_stopped ? "was stopped" : "made no progress",
		                 process->progress.idle_seconds);
	case SUBPROCESS_NO_FAULT:
		break;
	}
	return exit_status_describe(process->status);
}

void
children_await_group(pid_t group, double seconds)
{
	double deadline = clock_now() + seconds;

	while (group > 1 && waitpid(-group, NULL, WNOHANG) >= 0 && clock_now() < deadline)
		(void)usleep(SHORTEST_WAIT_MICROSECONDS);
}

void
children_await(const char *name, double seconds)
{
	char *path = xasprintf("/proc/self/task/%d/children", getpid()), *end;
	double deadline = clock_now() + seconds;
	struct buf pids = {0};
	struct process child;
	pid_t pid;

	/* Not every Linux has this list, and searching all of /proc would slow every exit. */
	(void)file_read(path, MIB, &pids);
	for (const char *at = buf_string(&pids); (pid = (pid_t)strtol(at, &end, 10)) > 0;
	     at = end) {
		if (!process_read(pid, &child) || strcmp(child.name, name) != 0)
			continue;
		while (waitpid(pid, NULL, WNOHANG) == 0 && clock_now() < deadline)
			(void)usleep(SHORTEST_WAIT_MICROSECONDS);
	}
	buf_free(&pids);
	free(path);
}
