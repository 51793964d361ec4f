#include "supervisor/local/lifecycle.h"

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/base/counts.h"
#include "supervisor/local/background.h"
#include "supervisor/local/closing.h"
#include "supervisor/local/kernel.h"
#include "supervisor/local/queue.h"
#include "supervisor/local/scheduler.h"
#include "supervisor/local/snapshots.h"
#include "supervisor/local/undo.h"
#include "supervisor/services/checkpoints.h"
#include "supervisor/session/attachments.h"

typedef void action(struct session *session, const struct event *event);

void
lifecycle_enter(struct session *session, enum session_state state)
{
	bool may_expire =
	    (state == SESSION_IDLE || state == SESSION_DOWN) && TAILQ_EMPTY(&session->queue);

	session->state = state;
	ev_check_stop(EV_DEFAULT, &session->release_check);
	/* With no takeover, nothing inherits the last kernel's descriptors and processes. */
	if (state == SESSION_STARTING || state == SESSION_DOWN) {
		workers_release(&session->options.limits);
		workers_kill_survivors(&session->options.limits, NULL);
	}
	deadline_set(&session->expiry, may_expire ? session->options.idle_timeout : 0);
}

static void
start_kernel(struct session *session)
{
	kernel_start(session);
	lifecycle_enter(session, SESSION_STARTING);
}

static struct run *
take_run(struct session *session)
{
	struct run *run = session->run;

	session->run = NULL;
	return run;
}

void
lifecycle_answer_restarts(struct session *session, enum error_code failure, const char *message)
{
	struct request *request;

	while ((request = TAILQ_FIRST(&session->waiters))) {
		TAILQ_REMOVE(&session->waiters, request, entry);
		if (failure) {
			request_fail(request, failure, "%s", message);
		} else {
			json_put_integer(response_begin(request), "generation",
			                 session->generation);
			response_end(request);
		}
	}
}

static void
on_reader_drained(struct watch *watch)
{
	lifecycle_touch(CONTAINER_OF(watch, struct session, reader_drained));
}

/* The actions, in the order of the table below. */

static void
answer_easy(struct session *session, const struct event *event UNUSED)
{
	if (session->state == SESSION_STARTING)
		queue_advance(session);
}

/* With a kernel that is ready and has no job, or with none. */
static void
proceed(struct session *session, const struct event *event UNUSED)
{
	struct request *request;

	while (!session->run && !session->task && (request = queue_advance(session))) {
		if (!session->worker && (turn_needs_kernel(request) || !session->established)) {
			start_kernel(session);
			return;
		}
		/* A short request can have a long answer, so this is what bounds a slow reader. */
		if (request->connection->out.len >= MAX_BACKLOG_BYTES) {
			connection_watch(request->connection, CONNECTION_DRAINED,
			                 &session->reader_drained, on_reader_drained);
			break;
		}
		turn_take(session, request);
	}
	lifecycle_enter(session, session->run      ? SESSION_RUNNING
	                         : session->task   ? SESSION_WAITING
	                         : session->worker ? SESSION_IDLE
	                                           : SESSION_DOWN);
}

static void
on_release_check(struct ev_loop *loop UNUSED, ev_check *watcher, int events UNUSED)
{
	lifecycle_dispatch(CONTAINER_OF(watcher, struct session, release_check),
	                   &(struct event){.kind = READY});
}

static void
welcome(struct session *session, const struct event *event)
{
	/* Its first cell may want a lock or a port that the last kernel's copies still have. */
	if (!workers_have_let_go(&session->options.limits)) {
		ev_check_start(EV_DEFAULT, &session->release_check);
		return;
	}
	kernel_prepare(session);
	session->established = true;
	session->retried = session->is_unborn = false;
	/* What a restart has aborted is answered before the restart is. */
	queue_advance(session);
	lifecycle_answer_restarts(session, ERROR_NONE, NULL);
	proceed(session, event);
}

static void
finish_run(struct session *session, const struct event *event)
{
	run_note_report(session->run, event->report);
	undo_note_end(session);
	run_end(take_run(session));
	proceed(session, event);
}

/* A cell that waits for its kernel, or for a copy of it, is to its sender running. */
static void
drop_first_cell(struct session *session, const struct event *event)
{
	struct request *request;

	TAILQ_FOREACH (request, &session->queue, entry)
		if (request->type == REQUEST_EXECUTE && !request->verdict) {
			request_reject(request, ERROR_INTERRUPTED, "interrupted before it began");
			break;
		}
	answer_easy(session, event);
}

static void
interrupt_run(struct session *session, const struct event *event)
{
	run_interrupt(session->run, event->kill);
}

static void
interrupt_task(struct session *session, const struct event *event)
{
	const struct request *head = TAILQ_FIRST(&session->queue);

	if (session->task->interrupt)
		session->task->interrupt(session->task);
	else if (!session->established || (head && head->was_protected))
		drop_first_cell(session, event);
}

static void
expire(struct session *session, const struct event *event UNUSED)
{
	if (!attachments_are_holding(session) && session->background_runs == 0)
		closing_expire(session);
}

static void
restart_fresh(struct session *session, const struct event *event)
{
	session->generation++;
	if (!session->worker)
		start_kernel(session);
	answer_easy(session, event);
}

static void
end_kernel(struct session *session, const struct event *event)
{
	if (!session->worker) {
		(event->kind == KEEP ? proceed : restart_fresh)(session, event);
		return;
	}
	worker_finish(session->worker, settings.grace,
	              TAILQ_EMPTY(&session->snapshots) && TAILQ_EMPTY(&session->undo_steps));
	lifecycle_enter(session, SESSION_DYING);
}

static void
follow_task(struct session *session, const struct event *event)
{
	/* A restart has waited for it. A session's first kernel is fresh enough. */
	if (session->established && !TAILQ_EMPTY(&session->waiters)) {
		undo_forget(session);
		end_kernel(session, event);
		return;
	}
	proceed(session, event);
	/* Had its checkpoint succeeded, it would be closing. */
	if (session->is_being_kept)
		closing_release_latecomers(session);
}

static void
fail_start(struct session *session, const struct event *event)
{
	const struct worker_end *end = event->end;

	if (end->unexplained && !session->retried) {
		session->retried = true;
		start_kernel(session);
		return;
	}
	session->retried = false;
	if (session->established) {
		queue_reject(session, QUEUE_JOBS, end->code, end->cause);
		proceed(session, event);
		lifecycle_answer_restarts(session, end->code, end->cause);
		return;
	}
	lifecycle_fail_to_begin(session, end->code, end->cause);
}

/* It is not replaced until it is needed, since whatever ended it may well do so again. */
static void
note_death(struct session *session, const struct event *event)
{
	if (session->takeover)
		return;
	counts.crashes++;
	log_warning("session %s: %s", session->name, event->end->cause);
	session->generation++;
	replace_string(&session->notice,
	               xasprintf("%s between cells; its variables are lost", event->end->cause));
	queue_reject(session, QUEUE_CELLS, ERROR_ABORTED, session->notice);
	if (!session->task)
		proceed(session, event);
}

static void
mourn_run(struct session *session, const struct event *event)
{
	struct run *run = take_run(session);

	counts.crashes += run->state == RUN_RUNNING;
	log_warning("session %s: %s", session->name, event->end->cause);
	run_note_death(run, event->end);
	if ((session->task = undo_recover(session, run))) {
		lifecycle_enter(session, SESSION_WAITING);
		return;
	}
	lifecycle_lose_kernel(session, run);
	start_kernel(session);
	answer_easy(session, event);
}

static void
end_aborted_run(struct session *session, const struct event *event)
{
	if (!session->run)
		return;
	run_note_death(session->run, event->end);
	run_end(take_run(session));
}

static void
replace_kernel(struct session *session, const struct event *event)
{
	session->generation++;
	end_aborted_run(session, event);
	if (session->is_being_kept) {
		workers_kill_survivors(&session->options.limits, NULL);
		proceed(session, event);
		return;
	}
	start_kernel(session);
	answer_easy(session, event);
}

static void
let_go(struct session *session, const struct event *event)
{
	workers_kill_survivors(&session->options.limits, NULL);
	end_aborted_run(session, event);
	queue_advance(session);
	lifecycle_release(session);
}

/* An event with no action is ignored. Closing is the same from any state: lifecycle_close(). */
/* clang-format off */
static action *const actions[SESSION_STATES][EVENT_KINDS] = {
	[SESSION_STARTING] = {[WORK] = answer_easy, [READY] = welcome, [INTERRUPT] = drop_first_cell,
			      [RESTART] = restart_fresh, [KEEP] = end_kernel, [ENDED] = fail_start},
	[SESSION_IDLE] =     {[WORK] = proceed, [INTERRUPT] = proceed, [EXPIRY] = expire,
			      [RESTART] = end_kernel, [KEEP] = end_kernel, [ENDED] = note_death},
	[SESSION_RUNNING] =  {[DONE] = finish_run, [INTERRUPT] = interrupt_run,
			      [RESTART] = end_kernel, [KEEP] = end_kernel, [ENDED] = mourn_run},
	[SESSION_WAITING] =  {[TASK_DONE] = follow_task, [INTERRUPT] = interrupt_task,
			      [RESTART] = end_kernel, [KEEP] = end_kernel, [ENDED] = note_death},
	[SESSION_DYING] =    {[INTERRUPT] = drop_first_cell, [ENDED] = replace_kernel},
	[SESSION_DOWN] =     {[WORK] = proceed, [INTERRUPT] = proceed, [EXPIRY] = expire,
			      [RESTART] = restart_fresh, [KEEP] = proceed},
	[SESSION_CLOSING] =  {[ENDED] = let_go},
};
/* clang-format on */

void
lifecycle_dispatch(struct session *session, const struct event *event)
{
	action *act = actions[session->state][event->kind];

	if (act)
		act(session, event);
}

static void
on_expiry(struct deadline *deadline)
{
	lifecycle_dispatch(CONTAINER_OF(deadline, struct session, expiry),
	                   &(struct event){.kind = EXPIRY});
}

static void
on_owner_gone(struct watch *watch)
{
	closing_abandon(CONTAINER_OF(watch, struct session, owner_gone));
}

void
lifecycle_begin(struct session *session, struct connection *owner, struct worker *copy)
{
	deadline_init(&session->expiry, on_expiry);
	ev_check_init(&session->release_check, on_release_check);
	ev_set_priority(&session->release_check, EV_MINPRI);
	lifecycle_retain(session);
	if (owner)
		connection_watch(owner, CONNECTION_GONE, &session->owner_gone, on_owner_gone);
	if (copy) {
		lifecycle_adopt_kernel(session, copy);
		session->established = true;
		lifecycle_enter(session, SESSION_IDLE);
		return;
	}
	if (session->must_resume) {
		session->task = checkpoints_resume(session);
		lifecycle_enter(session, SESSION_WAITING);
		return;
	}
	start_kernel(session);
	if (worker_is_ready(session->worker))
		lifecycle_dispatch(session, &(struct event){.kind = READY});
}

void
lifecycle_touch(struct session *session)
{
	lifecycle_dispatch(session, &(struct event){.kind = WORK});
}

void
lifecycle_enqueue(struct session *session, struct request *request)
{
	TAILQ_INSERT_TAIL(&session->queue, request, entry);
	lifecycle_touch(session);
}

void
lifecycle_interrupt(struct session *session, bool kill)
{
	lifecycle_dispatch(session, &(struct event){.kind = INTERRUPT, .kill = kill});
}

void
lifecycle_abort_work(struct session *session, enum queue_scope scope, enum error_code verdict,
                     const char *message)
{
	struct task *task = session->task;

	queue_reject(session, scope, verdict, message);
	session->task = NULL;
	if (task)
		task->abort(task, verdict, message);
	if (session->run)
		run_abort(session->run, verdict, message);
	background_abort_all(session, verdict, message);
	undo_forget(session);
	if (scope == QUEUE_ALL)
		snapshots_forget(session);
}

void
lifecycle_restart(struct session *session, struct request *request)
{
	TAILQ_INSERT_TAIL(&session->waiters, request, entry);
	replace_string(&session->notice, NULL);
	if (session->task && session->task->must_finish) {
		queue_reject(session, QUEUE_JOBS, ERROR_ABORTED, "the session was restarted");
		return;
	}
	lifecycle_abort_work(session, QUEUE_JOBS, ERROR_ABORTED, "the session was restarted");
	lifecycle_dispatch(session, &(struct event){.kind = RESTART});
}

void
lifecycle_next_task(struct session *session, struct task *next)
{
	if (!(session->task = next))
		lifecycle_dispatch(session, &(struct event){.kind = TASK_DONE});
}

void
lifecycle_end_task(struct session *session)
{
	lifecycle_next_task(session, NULL);
}

void
lifecycle_adopt_kernel(struct session *session, struct worker *copy)
{
	replace_string(&session->notice, NULL);
	kernel_adopt(session, copy);
}

void
lifecycle_lose_kernel(struct session *session, struct run *run)
{
	session->generation++;
	queue_reject(session, QUEUE_CELLS, ERROR_ABORTED,
	             "the kernel was lost before this cell began");
	replace_string(&run->ending.message,
	               xasprintf("%s; its variables are lost", run->ending.message));
	run_end(run);
}
