#include "supervisor/local/immediate.h"

#include "supervisor/local/lifecycle.h"
#include "supervisor/session/request_type.h"

/* With NULL, finds a free slot. */
static struct task **
find_slot(struct immediates *immediates, const struct task *task)
{
	for (size_t i = 0; i < MAX_IMMEDIATE_AT_ONCE; i++)
		if (immediates->running[i] == task)
			return &immediates->running[i];
	return NULL;
}

/* In any other state, the session's folders or its sandbox may be about to change. */
static bool
is_steady(const struct local_session *session)
{
	return session->base.established &&
	       (session->state == LOCAL_IDLE || session->state == LOCAL_RUNNING ||
	        session->state == LOCAL_WAITING || session->state == LOCAL_DOWN);
}

static void
on_reader_drained(struct watch *watch)
{
	immediate_follow_state(
	    CONTAINER_OF(watch, struct local_session, immediates.reader_drained));
}

static void
start_waiting(struct ev_loop *loop UNUSED, ev_idle *starter, int events UNUSED)
{
	struct local_session *session =
	    CONTAINER_OF(starter, struct local_session, immediates.starter);
	struct immediates *immediates = &session->immediates;
	struct request *request;
	struct task **slot;

	while (is_steady(session) && (request = TAILQ_FIRST(&immediates->waiting)) &&
	       (slot = find_slot(immediates, NULL))) {
		if (request_backlog(request) >= MAX_BACKLOG_BYTES) {
			connection_watch(request->connection, CONNECTION_DRAINED,
			                 &immediates->reader_drained, on_reader_drained);
			return;
		}
		bool lacks_kernel = !session->worker && queue_needs_kernel(request);

		if (lacks_kernel && session->state != LOCAL_DOWN)
			return;
		TAILQ_REMOVE(&immediates->waiting, request, entry);
		/* The queue starts a kernel, and then gives the request back. */
		if (lacks_kernel)
			TAILQ_INSERT_TAIL(&session->queue, request, entry);
		else
			*slot = request->type->local->task(session, request);
		lifecycle_touch(session);
	}
}

void
immediate_init(struct immediates *immediates)
{
	TAILQ_INIT(&immediates->waiting);
	ev_idle_init(&immediates->starter, start_waiting);
}

void
immediate_follow_state(struct local_session *session)
{
	struct immediates *immediates = &session->immediates;

	if (!TAILQ_EMPTY(&immediates->waiting))
		ev_feed_event(EV_DEFAULT, &immediates->starter, EV_CUSTOM);
}

void
immediate_receive(struct local_session *session, struct request *request)
{
	struct request_queue *queue =
	    request_is_immediate(request) ? &session->immediates.waiting : &session->queue;

	TAILQ_INSERT_TAIL(queue, request, entry);
	immediate_follow_state(session);
}

void
immediate_take_turn(struct local_session *session, struct request *request)
{
	if (!request_is_immediate(request)) {
		queue_start_task(session, request, request->type->local->task);
		return;
	}
	TAILQ_REMOVE(&session->queue, request, entry);
	TAILQ_INSERT_HEAD(&session->immediates.waiting, request, entry);
	immediate_follow_state(session);
}

void
immediate_end_task(struct local_session *session, const struct task *task)
{
	*find_slot(&session->immediates, task) = NULL;
	immediate_follow_state(session);
	lifecycle_touch(session);
}

void
immediate_retry(struct local_session *session, const struct task *task, struct request *request)
{
	TAILQ_INSERT_HEAD(&session->immediates.waiting, request, entry);
	immediate_end_task(session, task);
}

void
immediate_abort_all(struct local_session *session, enum error_code code, const char *message)
{
	struct immediates *immediates = &session->immediates;
	struct request *request;

	ev_clear_pending(EV_DEFAULT, &immediates->starter);
	watch_cancel(&immediates->reader_drained);
	for (size_t i = 0; i < MAX_IMMEDIATE_AT_ONCE; i++) {
		struct task *task = immediates->running[i];

		immediates->running[i] = NULL;
		if (task)
			task->abort(task, code, message);
	}
	while ((request = request_queue_take(&immediates->waiting)))
		request_fail(request, code, "%s", message);
}

bool
immediate_is_idle(const struct local_session *session)
{
	for (size_t i = 0; i < MAX_IMMEDIATE_AT_ONCE; i++)
		if (session->immediates.running[i])
			return false;
	return TAILQ_EMPTY(&session->immediates.waiting);
}
