#include "supervisor/local/takeover.h"

#include "common/alloc.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/queue.h"

struct takeover {
	struct task task; /* the session's task, until the copy is ordered */
	struct copying plan;
	struct worker *parked; /* may have ended: see has_parked() */
	struct copying *early; /* a copy that was ordered before the wait was over */
	struct takeover_step *step;
	bool parked_is_discarded;
	bool killed_kernel;
	ev_check progress;
};

static bool
has_parked(const struct takeover *takeover)
{
	return workers_include(&takeover->plan.session->limits, takeover->parked);
}

static void
stop_waiting(struct takeover *takeover)
{
	ev_check_stop(EV_DEFAULT, &takeover->progress);
	if (takeover->early)
		worker_resume_events(takeover->early->worker);
	takeover->early = NULL;
}

static void
detach(struct takeover *takeover)
{
	stop_waiting(takeover);
	takeover->plan.session->takeover = NULL;
	if (takeover->parked_is_discarded && has_parked(takeover))
		worker_kill(takeover->parked);
}

static void
fail_takeover(struct takeover *takeover, enum error_code code, const char *cause)
{
	struct local_session *session = takeover->plan.session;

	detach(takeover);
	if (!takeover->killed_kernel) {
		takeover->plan.failed(&takeover->plan, code, cause);
		free(takeover);
		return;
	}
	char *message = xasprintf(
	    "%s; the old kernel is gone, and its variables are lost%s", cause,
	    has_parked(takeover) ? ", but the saved state remains, so you can try again" : "");

	session->base.generation++;
	takeover->plan.failed(&takeover->plan, code, message);
	queue_reject(session, QUEUE_CELLS, ERROR_ABORTED,
	             "the kernel was lost before this cell began");
	free(message);
	free(takeover);
}

static void
abort_takeover(struct task *task, enum error_code code, const char *message)
{
	struct takeover *takeover = CONTAINER_OF(task, struct takeover, task);
	struct local_session *session = takeover->plan.session;

	/*
	 * A restart raises the generation itself, as does a `keep` while the old kernel is dying.
	 */
	session->base.generation +=
	    takeover->killed_kernel && session->base.phase == SESSION_CLOSING && !session->worker;
	takeover->killed_kernel = false;
	fail_takeover(takeover, code, message);
}

static void
on_made(struct copying *copying, struct worker *copy)
{
	struct takeover *takeover = copying->context;

	detach(takeover);
	lifecycle_adopt_kernel(copying->session, copy);
	takeover->plan.answer = copying->answer;
	takeover->plan.made(&takeover->plan, copy);
	free(takeover);
}

static void
on_failed(struct copying *copying, enum error_code code, const char *message)
{
	struct takeover *takeover = copying->context;

	/* Only an abort clears the session's task before this callback. */
	if (copying->session->task)
		fail_takeover(takeover, code, message);
	else
		abort_takeover(&takeover->task, code, message);
}

static struct task *
order_copy(struct takeover *takeover)
{
	return copying_start(&(struct copying){.session = takeover->plan.session,
	                                       .context = takeover,
	                                       .made = on_made,
	                                       .failed = on_failed},
	                     takeover->parked,
	                     &(struct copy_options){.flags = JOB_TAKE_OVER, .mount = -1});
}

/* Gives the session's task from now on, or NULL if the takeover has failed. */
static struct task *
advance(struct takeover *takeover)
{
	struct local_session *session = takeover->plan.session;
	struct worker_limits *workers = &session->limits;
	struct copying *early = takeover->early;
	struct takeover_step *step = takeover->step;

	if (session->worker)
		return session->task;
	if (!early && !has_parked(takeover)) {
		fail_takeover(takeover, ERROR_KERNEL_DIED, "the saved copy of the kernel has died");
		return NULL;
	}
	if (early || !worker_is_holding(takeover->parked))
		workers_release(workers);
	workers_end_lost_precopies(workers);
	if (!workers_have_released(workers))
		return session->task;
	if (step && !step->has_started) {
		step->has_started = takeover->task.must_finish = true;
		step->start(step, takeover->parked);
	}
	if (step && !step->is_done)
		return session->task;
	if (step && step->failure) {
		fail_takeover(takeover, ERROR_STORAGE_FAILED, step->failure);
		return NULL;
	}
	stop_waiting(takeover);
	return early ? &early->task : order_copy(takeover);
}

static void
on_progress(struct ev_loop *loop UNUSED, ev_check *watcher, int events UNUSED)
{
	struct takeover *takeover = CONTAINER_OF(watcher, struct takeover, progress);
	struct local_session *session = takeover->plan.session;

	lifecycle_next_task(session, advance(takeover));
}

struct task *
takeover_start(const struct copying *plan, struct worker *parked, struct takeover_step *step)
{
	struct local_session *session = plan->session;
	struct takeover *takeover = xcalloc(1, sizeof(*takeover));

	*takeover = (struct takeover){.task.abort = abort_takeover,
	                              .plan = *plan,
	                              .parked = parked,
	                              .step = step,
	                              .killed_kernel = session->worker != NULL};
	session->takeover = takeover;
	workers_kill_survivors(&session->limits, parked);
	if (session->worker) {
		worker_spare(session->worker, parked);
		worker_kill(session->worker);
	}

	/* The awaited workers have several owners, so check after each turn of the loop. */
	ev_check_init(&takeover->progress, on_progress);
	ev_set_priority(&takeover->progress, EV_MINPRI);
	ev_check_start(EV_DEFAULT, &takeover->progress);
	ev_feed_event(EV_DEFAULT, &takeover->progress, EV_CHECK);
	if (step || !worker_report(parked)->has_no_files)
		return &takeover->task;
	takeover->early = CONTAINER_OF(order_copy(takeover), struct copying, task);
	worker_defer_events(takeover->early->worker);
	return &takeover->early->task;
}

bool
takeover_defer_kill(struct local_session *session, const struct worker *worker)
{
	if (!session->takeover || session->takeover->parked != worker)
		return false;
	session->takeover->parked_is_discarded = true;
	return true;
}
