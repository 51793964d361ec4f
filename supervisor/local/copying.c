#include "supervisor/local/copying.h"

#include "common/alloc.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/takeover.h"

static void
on_discarded(void *owner, const struct worker_end *end UNUSED)
{
	struct local_session *session = owner;

	session_release(&session->base);
}

void
copying_discard(struct local_session *session, struct worker *worker)
{
	static const struct worker_events events = {.ended = on_discarded};

	session_retain(&session->base);
	worker_hand_over(worker, &events, session);
	/* So that workers_have_released() waits for this worker. */
	worker_set_limits(worker, &session->limits);
	if (!takeover_defer_kill(session, worker))
		worker_kill(worker);
}

void
copying_fail_request(struct copying *copying, enum error_code code, const char *message)
{
	request_fail(copying->request, code, "%s", message);
}

static void
destroy(struct copying *copying)
{
	if (copying->precopy)
		copying_discard(copying->session, copying->precopy);
	deadline_stop(&copying->patience);
	answer_free(&copying->answer);
	free(copying);
}

static void
finish(struct copying *copying, task_starter *then)
{
	struct local_session *session = copying->session;
	struct request *request = copying->request;

	destroy(copying);
	lifecycle_next_task(session, then ? then(session, request) : NULL);
}

static void
on_ready(void *owner)
{
	struct copying *copying = owner;

	copying->made(copying, copying->worker);
	finish(copying, copying->then);
}

static bool
on_record(void *owner, struct record *record)
{
	return answer_take(&((struct copying *)owner)->answer, record);
}

static void on_ended(void *owner, const struct worker_end *end);

static const struct worker_events copy_events = {
    .ready = on_ready, .record = on_record, .ended = on_ended};

static void
on_precopy_ended(void *owner, const struct worker_end *end UNUSED)
{
	((struct copying *)owner)->precopy = NULL;
}

static void
await_precopy(struct copying *copying)
{
	copying->worker = copying->precopy;
	copying->precopy = NULL;
	worker_hand_over(copying->worker, &copy_events, copying);
	if (worker_is_ready(copying->worker))
		on_ready(copying);
}

static void
on_ended(void *owner, const struct worker_end *end)
{
	struct copying *copying = owner;

	copying->reuses_precopy |= end->code == ERROR_EXISTS;
	if (copying->reuses_precopy && copying->precopy) {
		await_precopy(copying);
		return;
	}
	char *message =
	    xasprintf("cannot copy the kernel: %s",
	              end->unexplained ? "it died, or has too many files open" : end->cause);

	copying->failed(copying, end->code == ERROR_NO_KERNEL ? ERROR_KERNEL_DIED : end->code,
	                message);
	free(message);
	finish(copying, NULL);
}

static void
abort_copying(struct task *task, enum error_code code, const char *message)
{
	struct copying *copying = CONTAINER_OF(task, struct copying, task);

	copying_discard(copying->session, copying->worker);
	copying->failed(copying, code, message);
	destroy(copying);
}

/* An asyncio task that blocks the kernel between cells also holds up the copy. */
static void
interrupt_kernel(struct task *task)
{
	struct copying *copying = CONTAINER_OF(task, struct copying, task);

	deadline_stop(&copying->patience);
	if (copying->session->worker)
		worker_interrupt(copying->session->worker);
}

static void
on_impatience(struct deadline *deadline)
{
	interrupt_kernel(&CONTAINER_OF(deadline, struct copying, patience)->task);
}

struct task *
copying_start(const struct copying *plan, struct worker *source, const struct copy_options *options)
{
	static const struct worker_events precopy_events = {.record = on_record,
	                                                    .ended = on_precopy_ended};
	struct copying *copying = xcalloc(1, sizeof(*copying));

	*copying = *plan;
	copying->task.abort = abort_copying;
	deadline_init(&copying->patience, on_impatience);
	if (source == plan->session->worker) {
		copying->task.interrupt = interrupt_kernel;
		deadline_set(
		    &copying->patience,
		    json_number(plan->request ? request_field(plan->request, "timeout") : NULL,
		                plan->session->base.options.timeout));
		/* The kernel may replace one that died, and a copy's user expects the variables. */
		if (plan->session->notice)
			answer_add_guard(&copying->answer, "kernel", plan->session->notice);
	}
	if (copying->precopy)
		worker_hand_over(copying->precopy, &precopy_events, copying);
	copying->worker = worker_copy(source, options, &copy_events, copying);
	return &copying->task;
}
