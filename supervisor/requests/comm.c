/*
 * `comm`: gives the kernel a message for a widget. The request waits its turn, unless a running
 * cell's kernel asks for such messages, with WORKER_CALL_NEXT_COMM.
 */

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "supervisor/local/questions.h"
#include "supervisor/local/queue.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/remote/remote.h"
#include "supervisor/session/request_type.h"

/* A run's state for these calls. A request that the kernel was offered stays in the queue. */
struct delivery {
	struct wait wait;
	struct run *run;
	struct worker_call *call; /* that waits for a message; or NULL */
};

static struct request *
first_comm(const struct local_session *session)
{
	struct request *request;

	TAILQ_FOREACH (request, &session->queue, entry)
		if (request_is(request, REQUEST_COMM) && !request->pending_error &&
		    !request->was_declined)
			break;
	return request;
}

static void
end_call(struct delivery *delivery, const struct buf *message)
{
	if (delivery->call)
		worker_call_answer(delivery->call, message->data, message->len);
	delivery->call = NULL;
}

/* A message that may have killed the kernel must not be given to the next kernel too. */
static void
withdraw(struct wait *wait)
{
	struct delivery *delivery = CONTAINER_OF(wait, struct delivery, wait);
	struct request *request = first_comm(delivery->run->session);

	if (request && request->was_offered)
		request_reject(request, ERROR_ABORTED, "the cell was stopped during this message");
	end_call(delivery, &(struct buf){0});
	LIST_REMOVE(wait, entry);
	free(delivery);
}

static struct delivery *
find_delivery(const struct run *run)
{
	struct wait *wait;

	LIST_FOREACH (wait, &run->waits, entry)
		if (wait->withdraw == withdraw)
			return CONTAINER_OF(wait, struct delivery, wait);
	return NULL;
}

static void
offer(struct delivery *delivery)
{
	struct request *request =
	    delivery && delivery->call ? first_comm(delivery->run->session) : NULL;
	struct buf message = {0};

	if (!request || request->was_offered)
		return;
	request->was_offered = true;
	json_put_value(&message, NULL, request->frame);
	end_call(delivery, &message);
	buf_free(&message);
}

/* `handled` is about the message that was offered. If false, that message waits for its turn. */
static void
settle(struct local_session *session, const struct json *handled)
{
	struct request *request = first_comm(session);

	if (!request || !request->was_offered || !json_is_given(handled))
		return;
	if (!(request->was_declined = !json_bool(handled, false))) {
		TAILQ_REMOVE(&session->queue, request, entry);
		request_succeed(request);
	}
}

static void
take_worker_call(struct run *run, struct worker_call *call)
{
	struct delivery *delivery = find_delivery(run);
	struct buf why = {0};

	if (run->is_background) {
		worker_call_answer(call, NULL, 0);
		return;
	}
	if (!delivery) {
		delivery = xcalloc(1, sizeof(*delivery));
		*delivery = (struct delivery){.wait.withdraw = withdraw, .run = run};
		LIST_INSERT_HEAD(&run->waits, &delivery->wait, entry);
	}
	struct json *fields = worker_call_parse(call, &why);

	settle(run->session, json_get(fields, "handled"));
	end_call(delivery, &(struct buf){0});
	delivery->call = call;
	if (json_bool(json_get(fields, "wait"), false))
		offer(delivery);
	else
		end_call(delivery, &(struct buf){0});
	json_free(fields);
	buf_free(&why);
}

REGISTER(next_comm, questions_register(WORKER_CALL_NEXT_COMM, take_worker_call));

static void
receive(struct local_session *session, struct request *request)
{
	TAILQ_INSERT_TAIL(&session->queue, request, entry);
	if (session->run)
		offer(find_delivery(session->run));
}

static void
take_turn(struct local_session *session, struct request *request)
{
	if (session->has_ipython)
		queue_start_job(session, request);
	else
		request_reject(request, ERROR_UNSUPPORTED,
		               "comms need a session that was opened with \"ipython\"");
}

static bool
check(struct session *session UNUSED, struct request *request)
{
	if (request_string(request, "comm_id") ||
	    json_equals(request_field(request, "action"), "sync"))
		return true;
	request_fail(request, ERROR_BAD_REQUEST, "comm needs \"comm_id\"");
	return false;
}

static const struct local_handler local_handler = {
    .receive = receive, .take_turn = take_turn, .job = JOB_COMM};

static const struct remote_handler remote_handler = {.allowance = deadlines_allow_code};

REQUEST_TYPE(comm, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED | REQUEST_COMM,
             .check = check, .local = &local_handler, .remote = &remote_handler);
