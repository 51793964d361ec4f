#include "supervisor/remote/forward.h"

#include <math.h>
#include <string.h>

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "protocol/worker_call.h"
#include "supervisor/base/counts.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/net/call.h"
#include "supervisor/permissions/authority.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/remote/translation.h"
#include "supervisor/session/attachments.h"
#include "supervisor/session/request_type.h"

#define MAX_QUESTIONS (MAX_WORKER_CALLS + 1)

/* A terminal must draw all that is on its way before Ctrl-C seems to work. */
#define LOSSLESS_BACKLOG_BYTES (128 * KIB)

struct question {
	LIST_ENTRY(question) entry;
	struct forward *forward;
	struct call call;
	struct submission *submission; /* if the question is for permissions/, and not the client */
	struct json *asked;            /* the submitted message, if that asks for a decision */
	int64_t remote_call;
	bool is_input;
};

static bool
is_one_of(const struct json *member, const char *a, const char *b, const char *c)
{
	const char *key = json_key(member);

	return strcmp(key, a) == 0 || strcmp(key, b) == 0 || (c && strcmp(key, c) == 0);
}

bool
forward_awaits_user(const struct forward *forward)
{
	const struct question *question;

	LIST_FOREACH (question, &forward->questions, entry)
		if (question->is_input ||
		    (question->submission && authority_awaits_approval(question->submission)))
			return true;
	return false;
}

static void
drop_question(struct question *question)
{
	call_cancel(&question->call);
	if (question->submission)
		authority_withdraw(question->submission);
	LIST_REMOVE(question, entry);
	question->forward->question_count--;
	json_free(question->asked);
	free(question);
}

/* `answer` is NULL if the client has none. */
static void
pass_answer(struct upstream *upstream, bool is_input, int64_t remote_call,
            const struct json *answer)
{
	struct buf *out =
	    upstream_begin(upstream, is_input ? "input_response" : "host_response", NULL);

	json_put_integer(out, "call", remote_call);
	JSON_FOREACH (member, answer)
		if (!is_one_of(member, "type", "id", "call"))
			json_put_member(out, member);
	if (!answer && !is_input)
		json_put_string(out, "error",
		                "the client has gone, or its answer was bad or too large");
	upstream_send(upstream);
}

static void
on_answer(struct call *call, const struct json *answer)
{
	struct question *question = CONTAINER_OF(call, struct question, call);

	pass_answer(question->forward->remote->user.upstream, question->is_input,
	            question->remote_call, answer);
	drop_question(question);
}

/* Gives NULL, after declining the question, if too many are open. */
static struct question *
add_question(struct forward *forward, const struct json *frame)
{
	struct question *question = xcalloc(1, sizeof(*question));

	*question =
	    (struct question){.forward = forward,
	                      .remote_call = json_integer(json_get(frame, "call"), 0),
	                      .is_input = json_equals(json_get(frame, "type"), "input_request")};
	LIST_INSERT_HEAD(&forward->questions, question, entry);
	if (++forward->question_count <= MAX_QUESTIONS)
		return question;
	on_answer(&question->call, NULL);
	return NULL;
}

/* Gives the call's number on the client's connection, or 0 if the client cannot be asked. */
static int64_t
ask_client(struct forward *forward, const struct json *frame)
{
	struct question *question = add_question(forward, frame);

	if (question && call_open(&question->call, forward->request->connection, on_answer))
		return question->call.number;
	if (question)
		on_answer(&question->call, NULL);
	return 0;
}

static void
on_decision(void *context, const struct json *decision)
{
	struct question *question = context;
	struct upstream *upstream = question->forward->remote->user.upstream;
	struct buf *out = upstream_begin(upstream, "host_response", NULL);

	json_put_integer(out, "call", question->remote_call);
	json_put_value(out, "result", decision);
	upstream_send(upstream);
	if (question->asked && !reply_code(decision) && !json_get(decision, "needs_approval"))
		permits_add(&question->forward->permits, question->asked);
	question->submission = NULL;
	drop_question(question);
}

static void
submit_for_remote(struct forward *forward, const struct json *frame)
{
	struct question *question = add_question(forward, frame);
	const struct json *submitted = json_get(frame, "message");
	struct buf message = {0};

	if (!question)
		return;
	json_put_value(&message, NULL, submitted);
	if (json_equals(json_get(submitted, "event"), "result"))
		permits_settle(&forward->permits, submitted);
	else if (!json_equals(json_get(submitted, "event"), "locate"))
		question->asked = json_try(message.data, message.len);
	question->submission = authority_submit(&forward->remote->base, &message, forward->request,
	                                        on_decision, question);
	buf_free(&message);
}

static void
throttle(const struct forward *forward)
{
	bool is_lossless = remote_handler_of(forward->request)->is_uncapped;

	upstream_throttle_client(forward->remote->user.upstream, forward->request->connection,
	                         is_lossless ? LOSSLESS_BACKLOG_BYTES : MAX_BACKLOG_BYTES);
}

static void
count_if_replaced(const struct json *frame)
{
	counts.replaced_frames += json_equals(json_get(json_get(frame, "error"), "code"),
	                                      error_name(ERROR_FRAME_TOO_LARGE));
}

static void
on_frame(struct exchange *exchange, const struct json *frame)
{
	struct forward *forward = CONTAINER_OF(exchange, struct forward, exchange);
	const struct json *type = json_get(frame, "type");
	int64_t call = 0;

	if (json_equals(type, "submission")) {
		submit_for_remote(forward, frame);
		return;
	}
	if (remote_handler_of(forward->request)->is_endless)
		forward->streamed = 0;
	if (json_equals(type, "stream") && !remote_handler_of(forward->request)->is_uncapped &&
	    !translation_admits_stream(forward->remote, frame, &forward->streamed))
		return;
	/* A request for input stops the clock, so decline any that the client did not allow. */
	if (json_equals(type, "input_request") && !request_flag(forward->request, "stdin")) {
		pass_answer(forward->remote->user.upstream, true,
		            json_integer(json_get(frame, "call"), 0), NULL);
		return;
	}
	/* A durable supervisor passes on our own approvals of hosts. A backend may solicit none. */
	if ((json_equals(type, "pending_approval") && forward->remote->kind->is_distrusted) ||
	    ((json_equals(type, "input_request") || json_equals(type, "host_call")) &&
	     !(call = ask_client(forward, frame))))
		return;
	struct buf *out = frame_begin(forward->request, json_string(type));

	if (call)
		json_put_integer(out, "call", call);
	JSON_FOREACH (member, frame)
		if (!is_one_of(member, "type", "id", "call"))
			json_put_member(out, member);
	count_if_replaced(frame);
	frame_end_numbered(forward->request, json_integer(json_get(frame, "seq"), -1));
	throttle(forward);
}

static struct request *
destroy(struct forward *forward)
{
	struct request *request = forward->request;

	for (struct question *question, *next = LIST_FIRST(&forward->questions);
	     (question = next);) {
		next = LIST_NEXT(question, entry);
		drop_question(question);
	}
	watch_cancel(&forward->client_gone.watch);
	permits_abandon(&forward->permits, &forward->remote->base);
	TAILQ_REMOVE(&forward->remote->forwards, forward, entry);
	registry_unreserve(&forward->reservation);
	forward->remote->ordered -= request_is_ordered(request);
	request->connection->reserved -= remote_handler_of(request)->answer_bytes;
	free(forward);
	return request;
}

/*
 * A trusted supervisor may yet make a fork that has timed out. An internal request takes the
 * client's place, keeps the name reserved, and makes the session here if the answer comes.
 */
static bool
await_late_fork(struct forward *forward)
{
	struct remote_session *remote = forward->remote;
	struct request *request = forward->request;

	if (upstream_cause(remote->user.upstream) || remote->kind->is_distrusted ||
	    !forward->reservation.is_active)
		return false;
	forward->request = request_internal_copy(request->type->name, request->frame);
	forward->reservation.name = request_string(forward->request, "name");
	upstream_await_late(remote->user.upstream, &forward->exchange);
	forward->answered(remote, request, NULL);
	return true;
}

static void
on_done(struct exchange *exchange, const struct json *response)
{
	struct forward *forward = CONTAINER_OF(exchange, struct forward, exchange);
	struct forward was = *forward;

	if (!response && await_late_fork(forward))
		return;

	throttle(forward);
	count_if_replaced(response);
	was.answered(was.remote, destroy(forward), response);
}

struct request *
forward_withdraw(struct forward *forward)
{
	upstream_forget(forward->remote->user.upstream, &forward->exchange);
	return destroy(forward);
}

static bool
is_for_remote(const struct remote_session *remote, const struct json *member)
{
	/* The first `open` creates the remote session, even if our catalog has the name. */
	if (strcmp(json_key(member), "create") == 0)
		return remote->base.established;
	if (strcmp(json_key(member), "keep") == 0)
		return remote->kind->shares_our_store;
	/* An older remote supervisor refuses the field, and always kills. */
	if (strcmp(json_key(member), "kill") == 0)
		return !json_bool(member, true);
	if (strcmp(json_key(member), "immediate") == 0)
		return json_bool(member, false);
	/* These describe this machine, and matter only to the `open` that makes a session. */
	if (is_one_of(member, "inherit", "repository", NULL))
		return !remote->base.established && !remote->kind->is_distrusted;
	if (strcmp(json_key(member), "python") == 0 && remote->kind->is_distrusted)
		return false;
	return !is_one_of(member, "type", "id", "session") &&
	       strcmp(json_key(member), "epoch") != 0;
}

static void
on_client_gone(struct client_watch *watch)
{
	struct forward *forward = CONTAINER_OF(watch, struct forward, client_gone);

	upstream_abandon(forward->remote->user.upstream, &forward->exchange);
}

void
forward_start(struct remote_session *remote, struct request *request,
              remote_response_handler *answered)
{
	struct forward *forward = xcalloc(1, sizeof(*forward));
	int64_t epoch = attachments_claimed_epoch(&remote->base, request);

	*forward = (struct forward){{on_frame, on_done, .client = request->connection->serial},
	                            .remote = remote,
	                            .request = request,
	                            .limit = INFINITY,
	                            .answered = answered};
	TAILQ_INSERT_TAIL(&remote->forwards, forward, entry);
	if (request_is(request, REQUEST_FORKS) && !request->pending_error)
		registry_reserve(&forward->reservation, request_string(request, "name"));
	remote->ordered += request_is_ordered(request);
	request->connection->reserved += remote_handler_of(request)->answer_bytes;
	if (remote->kind->is_distrusted)
		deadlines_watch(remote);
	/* A backend may take long to make its link, and the deadlines cover that time. */
	if (remote->base.established || !remote->kind->is_distrusted)
		upstream_keep_alive(remote->user.upstream, remote->kind->silence_seconds);
	/* A reload may have lowered the cap since the session was opened. */
	request->frame_cap =
	    MAX(request->frame_cap, max_frame_bytes(remote->base.options.max_output));

	/* A rejected request still takes its turn: an `open` goes in its place. */
	const char *type = request->pending_error ? "open" : request->type->name;
	struct buf *out = upstream_begin(remote->user.upstream, type, &forward->exchange);

	json_put_string(out, "session", remote->remote_name);
	if (request->pending_error)
		json_put_bool(out, "create", false);
	JSON_FOREACH (member, request->frame)
		if (!request->pending_error && is_for_remote(remote, member))
			json_put_member(out, member);
	/*
	 * The remote supervisor sees all clients as one connection, and may have a takeover queued
	 * ahead of this request, so send the epoch.
	 */
	if (epoch > remote->epoch_base)
		json_put_integer(out, "epoch", epoch - remote->epoch_base);
	upstream_send(remote->user.upstream);
	/* Or a reader that is not there would set a process's pace, and a cell wait for its input.
	 */
	if ((remote_handler_of(request)->is_uncapped || request_flag(request, "pipe")) &&
	    !request_watch_client(request, &forward->client_gone, on_client_gone))
		on_client_gone(&forward->client_gone);
}
