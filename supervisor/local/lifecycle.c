#include "supervisor/local/lifecycle.h"

#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "protocol/json_write.h"
#include "supervisor/base/counts.h"
#include "supervisor/local/background.h"
#include "supervisor/local/closing.h"
#include "supervisor/local/fork_sandbox.h"
#include "supervisor/local/idle_stream.h"
#include "supervisor/local/kernel.h"
#include "supervisor/local/process.h"
#include "supervisor/local/snapshots.h"
#include "supervisor/local/undo.h"
#include "supervisor/local/undo_steps.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"

typedef void action(struct local_session *session, const struct event *event);

void
lifecycle_enter(struct local_session *session, enum local_state state)
{
	session->state = state;
	precopy_follow_state(session);
	immediate_follow_state(session);
	if (state == LOCAL_RELEASING)
		ev_check_start(EV_DEFAULT, &session->release_check);
	else
		ev_check_stop(EV_DEFAULT, &session->release_check);
	/* With no takeover, nothing inherits the last kernel's descriptors and processes. */
	if (state == LOCAL_STARTING || state == LOCAL_RETRYING || state == LOCAL_DOWN) {
		workers_release(&session->limits);
		workers_kill_survivors(&session->limits, NULL);
	}
	session_set_idle(&session->base, (state == LOCAL_IDLE || state == LOCAL_DOWN) &&
	                                     TAILQ_EMPTY(&session->queue) &&
	                                     immediate_is_idle(session));
}

/* Enters the state that matches the session's current run or task, or the lack of either. */
static void
enter_by_work(struct local_session *session)
{
	if (session->run)
		lifecycle_enter(session, LOCAL_RUNNING);
	else if (!session->task)
		lifecycle_enter(session, session->worker ? LOCAL_IDLE : LOCAL_DOWN);
	else if (session->takeover)
		lifecycle_enter(session, LOCAL_REPLACING);
	else
		lifecycle_enter(session, session->base.phase == SESSION_CLOSING ? LOCAL_SAVING
		                                                                : LOCAL_WAITING);
}

static void
start_kernel(struct local_session *session)
{
	kernel_start(session);
	lifecycle_enter(session, LOCAL_STARTING);
}

static struct run *
take_run(struct local_session *session)
{
	struct run *run = session->run;

	session->run = NULL;
	return run;
}

void
lifecycle_answer_restarts(struct local_session *session, enum error_code failure,
                          const char *message)
{
	struct request *request;

	while ((request = request_queue_take(&session->waiters))) {
		if (failure) {
			request_fail(request, failure, "%s", message);
		} else {
			json_put_integer(response_begin(request), "generation",
			                 session->base.generation);
			response_end(request);
		}
	}
}

static void
on_reader_drained(struct watch *watch)
{
	lifecycle_touch(CONTAINER_OF(watch, struct local_session, reader_drained));
}

/* The actions, in the order of the table below. */

/* Opens and rejected requests need not wait for a kernel that is starting. */
static void
advance_queue(struct local_session *session, const struct event *event UNUSED)
{
	queue_advance(session);
}

/* Takes queued requests in turn. The kernel is ready and has no job, or there is no kernel. */
static void
proceed(struct local_session *session, const struct event *event UNUSED)
{
	struct request *request;

	while (!session->run && !session->task && (request = queue_advance(session))) {
		if (!session->worker &&
		    (queue_needs_kernel(request) || !session->base.established)) {
			start_kernel(session);
			return;
		}
		/* A short request can have a long answer, so wait for a slow reader. */
		if (request_backlog(request) >= MAX_BACKLOG_BYTES) {
			connection_watch(request->connection, CONNECTION_DRAINED,
			                 &session->reader_drained, on_reader_drained);
			break;
		}
		queue_take_turn(session, request);
	}
	enter_by_work(session);
}

static void
on_release_check(struct ev_loop *loop UNUSED, ev_check *watcher, int events UNUSED)
{
	lifecycle_dispatch(CONTAINER_OF(watcher, struct local_session, release_check),
	                   &(struct event){.kind = READY});
}

static void
use_kernel(struct local_session *session, const struct event *event)
{
	/* The first cell may need a lock or a port that the last kernel's copies still have. */
	if (!workers_have_released(&session->limits) || !git_guard_is_ready(session) ||
	    session->holds_answer) {
		lifecycle_enter(session, LOCAL_RELEASING);
		return;
	}
	kernel_prepare(session);
	session->base.established = true;

	/* Requests that a restart aborted are answered before the restart. */
	queue_advance(session);
	lifecycle_answer_restarts(session, ERROR_NONE, NULL);
	proceed(session, event);
}

static void
finish_run(struct local_session *session, const struct event *event)
{
	run_note_report(session->run, event->report);
	undo_note_end(session);
	run_end(take_run(session));
	proceed(session, event);
}

/* Interrupts a cell that waits for a kernel or a copy. Its sender sees that cell as running. */
static void
drop_first_cell(struct local_session *session, const struct event *event UNUSED)
{
	struct request *request;

	TAILQ_FOREACH (request, &session->queue, entry)
		if (request_is(request, REQUEST_CELL) && !request->pending_error) {
			request_reject(request, ERROR_INTERRUPTED, "interrupted before it began");
			break;
		}
}

static void
interrupt_start(struct local_session *session, const struct event *event)
{
	drop_first_cell(session, event);
	queue_advance(session);
}

static void
interrupt_run(struct local_session *session, const struct event *event)
{
	run_interrupt(session->run, event->kill);
}

static void
interrupt_task(struct local_session *session, const struct event *event)
{
	const struct request *head = TAILQ_FIRST(&session->queue);

	if (head && (head->was_protected || head->was_remounted || head->was_tracked))
		drop_first_cell(session, event);
	if (session->task->interrupt)
		session->task->interrupt(session->task);
}

static void
restart_fresh(struct local_session *session, const struct event *event UNUSED)
{
	session->base.generation++;
	if (!session->worker)
		start_kernel(session);
	queue_advance(session);
}

static void
finish_kernel(struct local_session *session, enum local_state state)
{
	worker_finish(session->worker, settings.grace,
	              TAILQ_EMPTY(&session->snapshots) && TAILQ_EMPTY(&session->undo_steps));
	lifecycle_enter(session, state);
}

static void
restart_kernel(struct local_session *session, const struct event *event)
{
	if (session->worker)
		finish_kernel(session, LOCAL_RESTARTING);
	else
		restart_fresh(session, event);
}

static void
stop_kernel(struct local_session *session, const struct event *event)
{
	if (session->worker)
		finish_kernel(session, LOCAL_STOPPING);
	else
		proceed(session, event);
}

/* The kernel is being ended already, so only the state changes. */
static void
cancel_restart(struct local_session *session, const struct event *event UNUSED)
{
	lifecycle_enter(session, LOCAL_STOPPING);
}

static void
follow_task(struct local_session *session, const struct event *event)
{
	if (TAILQ_EMPTY(&session->waiters)) {
		proceed(session, event);
		return;
	}
	/* A restart has waited for the task. */
	undo_forget(session);
	restart_kernel(session, event);
}

/* The checkpoint for a `close` with `keep` has failed, so the session stays open. */
static void
stay_open(struct local_session *session, const struct event *event)
{
	session->base.phase = SESSION_OPEN;
	proceed(session, event);
	session_resume(&session->base);
}

static void
fail_start(struct local_session *session, const struct event *event)
{
	const struct worker_end *end = event->end;
	char *cause = kernel_describe_failure(session, end);

	if (session->base.established) {
		queue_reject(session, QUEUE_JOBS, end->code, cause);
		proceed(session, event);
		lifecycle_answer_restarts(session, end->code, cause);
	} else {
		closing_fail_open(session, end->code, cause);
	}
	free(cause);
}

static void
retry_start(struct local_session *session, const struct event *event)
{
	if (!event->end->unexplained) {
		fail_start(session, event);
		return;
	}
	kernel_start(session);
	lifecycle_enter(session, LOCAL_RETRYING);
}

/* The kernel is not replaced until needed, since whatever killed it may kill the next kernel. */
static void
note_death(struct local_session *session, const struct event *event)
{
	counts.crashes++;
	log_warning("session %s: %s", session->base.name, event->end->cause);
	session->base.generation++;
	replace_string(&session->notice,
	               xasprintf("%s between cells; its variables are lost", event->end->cause));
	if (idle_stream_request(session)) {
		char *line = xasprintf("cellar: %s%s\n", session->notice,
		                       undo_steps_newest(session)
		                           ? "; %undo brings back those from before the last cell"
		                           : "");

		idle_stream_take_output(session, STREAM_STDERR, line, strlen(line));
		free(line);
	}
	queue_reject(session, QUEUE_CELLS, ERROR_ABORTED, session->notice);
	if (!session->task)
		proceed(session, event);
}

static void
recover_run(struct local_session *session, const struct event *event)
{
	struct run *run = take_run(session);

	counts.crashes += run->state == RUN_RUNNING;
	log_warning("session %s: %s", session->base.name, event->end->cause);
	run_note_death(run, event->end);
	if ((session->task = undo_recover(session, run))) {
		enter_by_work(session);
		return;
	}
	lifecycle_lose_kernel(session, run);
	start_kernel(session);
	queue_advance(session);
}

static void
end_aborted_run(struct local_session *session, const struct event *event)
{
	if (!session->run)
		return;
	run_note_death(session->run, event->end);
	run_end(take_run(session));
}

static void
start_again(struct local_session *session, const struct event *event)
{
	session->base.generation++;
	end_aborted_run(session, event);
	start_kernel(session);
	queue_advance(session);
}

/* The queue holds rejected requests, and then the `close` whose task takes the checkpoint. */
static void
start_saving(struct local_session *session, const struct event *event)
{
	session->base.generation++;
	end_aborted_run(session, event);
	workers_kill_survivors(&session->limits, NULL);
	proceed(session, event);
}

static void
finish_closing(struct local_session *session, const struct event *event)
{
	workers_kill_survivors(&session->limits, NULL);
	end_aborted_run(session, event);
	queue_advance(session);
	session_release(&session->base);
}

/* An event with no action is ignored. closing_start() leads to LOCAL_CLOSING from any state. */
/* clang-format off */
#define WHILE_STARTING [WORK] = advance_queue, [READY] = use_kernel, [INTERRUPT] = interrupt_start, \
		       [RESTART] = restart_fresh, [KEEP] = stop_kernel
#define END_KERNEL [RESTART] = restart_kernel, [KEEP] = stop_kernel

static action *const actions[LOCAL_STATES][EVENT_KINDS] = {
	[LOCAL_RESUMING] =   {[TASK_DONE] = proceed, [INTERRUPT] = drop_first_cell},
	[LOCAL_STARTING] =   {WHILE_STARTING, [ENDED] = retry_start},
	[LOCAL_RETRYING] =   {WHILE_STARTING, [ENDED] = fail_start},
	[LOCAL_RELEASING] =  {WHILE_STARTING, [ENDED] = retry_start},
	[LOCAL_IDLE] =       {[WORK] = proceed, [INTERRUPT] = proceed, END_KERNEL,
			      [ENDED] = note_death},
	[LOCAL_RUNNING] =    {[DONE] = finish_run, [INTERRUPT] = interrupt_run, END_KERNEL,
			      [ENDED] = recover_run},
	[LOCAL_WAITING] =    {[TASK_DONE] = follow_task, [INTERRUPT] = interrupt_task, END_KERNEL,
			      [ENDED] = note_death},
	[LOCAL_REPLACING] =  {[TASK_DONE] = follow_task, [INTERRUPT] = interrupt_task, END_KERNEL},
	[LOCAL_RESTARTING] = {[INTERRUPT] = drop_first_cell, [KEEP] = cancel_restart,
			      [ENDED] = start_again},
	[LOCAL_STOPPING] =   {[ENDED] = start_saving},
	[LOCAL_SAVING] =     {[TASK_DONE] = stay_open},
	[LOCAL_DOWN] =       {[WORK] = proceed, [INTERRUPT] = proceed, END_KERNEL},
	[LOCAL_CLOSING] =    {[ENDED] = finish_closing},
};
/* clang-format on */

void
lifecycle_dispatch(struct local_session *session, const struct event *event)
{
	action *act = actions[session->state][event->kind];

	if (act)
		act(session, event);
}

void
lifecycle_init(struct local_session *session)
{
	session->state = LOCAL_DOWN;
	ev_check_init(&session->release_check, on_release_check);
	ev_set_priority(&session->release_check, EV_MINPRI);
}

void
lifecycle_begin(struct local_session *session, struct worker *copy)
{
	if (copy) {
		lifecycle_adopt_kernel(session, copy);
		session->base.established = true;
		lifecycle_enter(session, LOCAL_IDLE);
		return;
	}
	start_kernel(session);
	if (worker_is_ready(session->worker))
		lifecycle_dispatch(session, &(struct event){.kind = READY});
}

void
lifecycle_touch(struct local_session *session)
{
	lifecycle_dispatch(session, &(struct event){.kind = WORK});
}

void
lifecycle_enqueue(struct local_session *session, struct request *request)
{
	TAILQ_INSERT_TAIL(&session->queue, request, entry);
	lifecycle_touch(session);
}

void
lifecycle_abort_work(struct local_session *session, enum queue_scope scope, enum error_code code,
                     const char *message)
{
	struct task *task = session->task;

	queue_reject(session, scope, code, message);
	session->task = NULL;
	if (task)
		task->abort(task, code, message);
	if (session->run)
		run_abort(session->run, code, message);
	background_abort_all(session, code, message);
	fork_sandbox_discard_spare(session);
	undo_forget(session);
	if (scope == QUEUE_ALL) {
		snapshots_forget(session);
		immediate_abort_all(session, code, message);
		processes_abort(session, code, message);
	}
}

void
lifecycle_restart(struct local_session *session, struct request *request)
{
	TAILQ_INSERT_TAIL(&session->waiters, request, entry);
	replace_string(&session->notice, NULL);
	if (session->state == LOCAL_RESUMING || (session->task && session->task->must_finish)) {
		queue_reject(session, QUEUE_JOBS, ERROR_ABORTED, "the session was restarted");
		return;
	}
	lifecycle_abort_work(session, QUEUE_JOBS, ERROR_ABORTED, "the session was restarted");
	lifecycle_dispatch(session, &(struct event){.kind = RESTART});
}

void
lifecycle_next_task(struct local_session *session, struct task *next)
{
	if ((session->task = next))
		enter_by_work(session);
	else
		lifecycle_dispatch(session, &(struct event){.kind = TASK_DONE});
}

void
lifecycle_end_task(struct local_session *session)
{
	lifecycle_next_task(session, NULL);
}

void
lifecycle_adopt_kernel(struct local_session *session, struct worker *copy)
{
	replace_string(&session->notice, NULL);
	kernel_adopt(session, copy);
}

void
lifecycle_lose_kernel(struct local_session *session, struct run *run)
{
	session->base.generation++;
	queue_reject(session, QUEUE_CELLS, ERROR_ABORTED,
	             "the kernel was lost before this cell began");
	replace_string(&run->ending.message,
	               xasprintf("%s; its variables are lost", run->ending.message));
	run_end(run);
}
