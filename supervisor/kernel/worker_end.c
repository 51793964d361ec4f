/* Killing a worker, and telling its owner how the worker ended. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/exit_status.h"
#include "common/log.h"
#include "common/proctree.h"
#include "supervisor/kernel/worker_state.h"

#define KILLED_EXIT_CODE (128 + SIGKILL)
#define KILL_DELAY_SECONDS 0.01

/* For the keeper of a copy that was made just before its source died. */
#define LATE_KEEPER_SECONDS 0.1

void
worker_order_kill(struct worker *worker)
{
	worker->killed = true;
	if (worker->is_process)
		worker->cutoff = (struct link_cutoff){0};
	channel_stop(worker);
	limit_monitor_remove(worker);
	eviction_remove(worker);
	planning_cancel(&worker->planning);
	isolated_cancel(worker);
	order_cancel(&worker->order);
	/* A keeper that still waits for its worker reads no message, but notices the link's end. */
	if (!worker->keeper && worker->order.plan && worker->link.fd >= 0 &&
	    (worker->is_joining || worker->family->members == 1) &&
	    shutdown(worker->link.fd, SHUT_WR) < 0)
		log_warning("cannot call off a kernel's start: %m");
	if (worker->delays_kill) {
		deadline_set(&worker->deadline, KILL_DELAY_SECONDS);
	} else if (worker->link.fd >= 0) {
		/* If the send fails the keeper has gone, and the link is about to close. */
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
worker_delay_kill(struct worker *worker)
{
	worker->delays_kill = !worker->killed;
}

void
workers_end_lost_precopies(struct worker_limits *limits)
{
	struct worker *worker;

	LIST_FOREACH (worker, &limits->workers, limits_entry)
		if (worker->is_precopy && worker->killed && !worker->fault &&
		    (!worker->pid || (kill(worker->pid, 0) < 0 && errno == ESRCH))) {
			worker->fault = xstrdup("the kernel ended while it was making the copy");
			deadline_set(&worker->deadline, LATE_KEEPER_SECONDS);
		}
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

void
worker_reject(struct worker *worker, const char *fault)
{
	if (!worker->killed)
		worker->fault = xasprintf("the %s %s, and was killed", worker_noun(worker), fault);
	worker_kill(worker);
}

void
worker_lacks_descriptor(struct worker *worker, const char *purpose)
{
	worker->failure = ERROR_LIMIT;
	replace_string(&worker->fault,
	               xasprintf("cannot start a %s: no descriptor is left for its %s" SEE_RUNBOOK(
	                             "out-of-resources"),
	                         worker_noun(worker), purpose));
	worker_kill(worker);
}

/*
 * Without a keeper, the worker's processes are reparented to the supervisor, which can identify
 * them only by their process group.
 */
static void
kill_orphans(pid_t group)
{
	struct proctree tree = {0};

	/* A whole family can end at once, so an empty group must not cost a search. */
	if (group <= 1 || (kill(-group, 0) < 0 && errno == ESRCH))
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
		                 ", and the %s was killed",
		                 report->peak_rss_kb / KIB, worker->limits->memory_mb,
		                 worker_noun(worker));
	}
	if (worker->limits && report->breach == BREACH_PROCESSES) {
		*code = ERROR_LIMIT;
		return xasprintf("the session went past its limit of %" PRIu32
		                 " processes, or %" PRIu64 " threads, and the %s was killed",
		                 worker->limits->processes,
		                 link_max_tasks(worker->limits->processes), worker_noun(worker));
	}
	char *how = exit_status_describe(report->wait_status);
	if (worker->is_process)
		*code = report->wait_status ? ERROR_EXIT_STATUS : ERROR_NONE;
	replace_string(&how, xasprintf("the %s %s", worker_noun(worker), how));
	return how;
}

void
worker_report_end(struct worker *worker, const struct link_end *report)
{
	struct worker_end end = {
	    .code = ERROR_KERNEL_DIED, .exit_code = KILLED_EXIT_CODE, .was_signalled = true};

	/* Deliver the result of a job that ended just before its kernel did. */
	if (!report || !report->breach)
		channel_read_last(worker);
	worker_end_output(worker);
	if (report && report->spared.pid) {
		if (!survivors_accept(worker, report->spared) || worker->is_survivors)
			return;
		end.survivors = worker;
	}

	if (report) {
		if (!worker->fault)
			worker->fault = describe_end(worker, report, &end.code);
		end.exit_code = exit_status_code(report->wait_status);
		end.was_signalled = WIFSIGNALED(report->wait_status);
		end.cpu_s = fmax(0, report->total_cpu_s - worker->total_cpu_s);
		end.peak_rss_kb = report->peak_rss_kb;
	} else if (worker_is_ready(worker)) {
		kill_orphans(worker->pid);
	} else if (!worker->fault && worker->order.cause) {
		worker->failure = worker->order.failure;
		worker->fault = xstrdup(worker->order.cause);
	} else if (!worker->fault && worker->is_process && worker->keeper) {
		worker->failure = ERROR_KERNEL_DIED;
		worker->fault = xstrdup("the process's keeper was killed as the process started");
	} else if (!worker->keeper && !worker->fault && !worker->killed) {
		worker->family->is_unjoinable |= worker->is_joining && !worker->is_process;
		order_note_lost(&worker->order);
	}
	if (!worker_is_ready(worker))
		end.code = worker->failure ?: ERROR_NO_KERNEL;
	end.unexplained = !worker->fault || worker->is_outdated;
	end.cause = worker->fault
	                ?: worker->is_process
	                   ? "the process's keeper was killed, and the process with it"
	                   : "the kernel's keeper was killed, and the kernel with it";

	/* Before the event, so that the descriptors are free for the next kernel. */
	if (end.survivors)
		survivors_begin(worker);
	else
		worker_close(worker);
	worker->events->ended(worker->owner, &end);
	replace_string(&worker->fault, NULL);
	if (!end.survivors)
		free(worker);
}

void
worker_on_deadline(struct deadline *deadline)
{
	struct worker *worker = CONTAINER_OF(deadline, struct worker, deadline);

	if (worker->delays_kill) {
		worker->delays_kill = false;
		worker_order_kill(worker);
		return;
	}
	if (!worker->killed && worker->is_releasing) {
		worker_reject(worker, "did not release its files");
		return;
	}
	if (!worker->killed && !worker->failure) {
		/* The template may have hung. */
		if (!worker->finishing && !worker->is_process &&
		    worker->link.fd == worker->family->link)
			templates_retire();
		worker_reject(worker,
		              worker->finishing ? "was slow to finish" : "did not become ready");
		return;
	}
	if (!worker->fault) {
		worker->fault =
		    xasprintf("the %s was killed, but is slow to end", worker_noun(worker));
		log_warning("process %d has not ended %d seconds after it was killed", worker->pid,
		            KILL_SECONDS);
	}
	worker_report_end(worker, NULL);
}
