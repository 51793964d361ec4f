#include "supervisor/remote/forward.h"

#include <math.h>
#include <string.h>

#include "common/alloc.h"
#include "protocol/caps.h"
#include "supervisor/net/call.h"
#include "supervisor/permissions/authority.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/remote/translation.h"
#include "supervisor/session/attachments.h"

#define MAX_QUESTIONS (MAX_WORKER_CALLS + 1)

struct question {
	LIST_ENTRY(question) entry;
	struct forward *forward;
	struct call call;
	struct submission *submission; /* if it is for the broker, and not the client */
	struct json *decision;         /* if that is what it asks the broker for */
	int64_t remote_call;
	bool is_input;
};

static LIST_HEAD(, forward) forks;

bool
forward_is_forking(const char *name)
{
	const struct forward *forward;

	LIST_FOREACH (forward, &forks, fork_entry)
		if (json_equals(request_field(forward->request, "name"), name))
			return true;
	return false;
}

size_t
forward_count_forks(void)
{
	const struct forward *forward;
	size_t count = 0;

	LIST_FOREACH (forward, &forks, fork_entry)
		count++;
	return count;
}

static bool
is_fork(const struct request *request)
{
	return request->type == REQUEST_FORK && !request->verdict;
}

static bool
is_one_of(const struct json *member, const char *a, const char *b, const char *c)
{
	const char *key = json_key(member);

	return strcmp(key, a) == 0 || strcmp(key, b) == 0 || (c && strcmp(key, c) == 0);
}

bool
forward_awaits_person(const struct forward *forward)
{
	const struct question *question;

	LIST_FOREACH (question, &forward->questions, entry)
		if (question->is_input ||
		    (question->submission && authority_awaits_person(question->submission)))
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
	json_free(question->decision);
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

	pass_answer(question->forward->relay->user.upstream, question->is_input,
	            question->remote_call, answer);
	drop_question(question);
}

/* NULL if there are too many, and then it has been answered. */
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

/* Gives the call's number on the client's connection, or 0 if it cannot be put to the client. */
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
on_verdict(void *context, const struct json *verdict)
{
	struct question *question = context;
	struct upstream *upstream = question->forward->relay->user.upstream;
	struct buf *out = upstream_begin(upstream, "host_response", NULL);

	json_put_integer(out, "call", question->remote_call);
	json_put_value(out, "result", verdict);
	upstream_send(upstream);
	if (question->decision && !reply_code(verdict) && !json_get(verdict, "needs_approval"))
		permits_add(&question->forward->permits, question->decision);
	question->submission = NULL;
	drop_question(question);
}

static void
ask_broker(struct forward *forward, const struct json *frame)
{
	struct question *question = add_question(forward, frame);
	const struct json *submitted = json_get(frame, "message");
	struct buf message = {0};

	if (!question)
		return;
	json_put_value(&message, NULL, submitted);
	if (json_equals(json_get(submitted, "event"), "result"))
		permits_settle(&forward->permits, submitted);
	else
		question->decision = json_try(message.data, message.len);
	question->submission = authority_submit(forward->relay->session, &message, forward->request,
	                                        on_verdict, question);
	buf_free(&message);
}

static void
mind_backlog(struct forward *forward)
{
	struct connection *connection = forward->request->connection;

	if (connection->out.len >= MAX_BACKLOG_BYTES)
		upstream_wait_for(forward->relay->user.upstream, connection);
}

static void
on_frame(struct exchange *exchange, const struct json *frame)
{
	struct forward *forward = CONTAINER_OF(exchange, struct forward, exchange);
	const struct json *type = json_get(frame, "type");
	int64_t call = 0;

	if (json_equals(type, "submission")) {
		ask_broker(forward, frame);
		return;
	}
	if (json_equals(type, "stream") &&
	    !translation_admits_stream(forward->relay, frame, &forward->streamed))
		return;
	/* A question stops the clock, so the remote supervisor may not ask one that was not
	 * invited. */
	if (json_equals(type, "input_request") && !request_flag(forward->request, "stdin")) {
		pass_answer(forward->relay->user.upstream, true,
		            json_integer(json_get(frame, "call"), 0), NULL);
		return;
	}
	/* Approvals are ours: the remote supervisor must not lead a client to give one. */
	if (json_equals(type, "pending_approval") ||
	    ((json_equals(type, "input_request") || json_equals(type, "host_call")) &&
	     !(call = ask_client(forward, frame))))
		return;
	struct buf *out = frame_begin(forward->request, json_string(type));

	if (call)
		json_put_integer(out, "call", call);
	JSON_FOREACH (member, frame)
		if (!is_one_of(member, "type", "id", "call"))
			json_put_member(out, member);
	frame_end_numbered(forward->request, json_integer(json_get(frame, "seq"), -1));
	mind_backlog(forward);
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
	permits_abandon(&forward->permits, forward->relay->session);
	TAILQ_REMOVE(&forward->relay->forwards, forward, entry);
	if (is_fork(request))
		LIST_REMOVE(forward, fork_entry);
	forward->relay->ordered -= request_is_ordered(request->type);
	free(forward);
	return request;
}

static void
on_done(struct exchange *exchange, const struct json *response)
{
	struct forward *forward = CONTAINER_OF(exchange, struct forward, exchange);
	struct forward was = *forward;

	mind_backlog(forward);
	was.answered(was.relay, destroy(forward), response);
}

struct request *
forward_withdraw(struct forward *forward)
{
	upstream_forget(forward->relay->user.upstream, &forward->exchange);
	return destroy(forward);
}

static bool
is_for_remote(const struct relay *relay, const struct json *member)
{
	/* The first `open` makes it there, even if here it was found among the stored. */
	if (strcmp(json_key(member), "create") == 0)
		return relay->session->established;
	if (strcmp(json_key(member), "keep") == 0)
		return relay->kind->shares_our_store;
	/* An older remote supervisor refuses the field, and always kills. */
	if (strcmp(json_key(member), "kill") == 0)
		return !json_bool(member, true);
	return !is_one_of(member, "type", "id", "session") &&
	       !is_one_of(member, "epoch", "interpreters", NULL);
}

/* A durable supervisor builds its own sandboxes, and does not know the other sessions'
 * interpreters. */
static void
put_guarded(struct buf *out, const struct strlist *paths)
{
	if (paths->count == 0)
		return;
	json_open(out, "interpreters", '[');
	for (size_t i = 0; i < paths->count; i++)
		json_put_string(out, NULL, paths->items[i]);
	json_close(out, ']');
}

void
forward_start(struct relay *relay, struct request *request,
              void (*answered)(struct relay *, struct request *, const struct json *response))
{
	struct forward *forward = xcalloc(1, sizeof(*forward));
	int64_t epoch = attachments_claimed_epoch(relay->session, request);

	*forward = (struct forward){{on_frame, on_done, .id = 0},
	                            .relay = relay,
	                            .request = request,
	                            .limit = INFINITY,
	                            .answered = answered};
	TAILQ_INSERT_TAIL(&relay->forwards, forward, entry);
	if (is_fork(request))
		LIST_INSERT_HEAD(&forks, forward, fork_entry);
	relay->ordered += request_is_ordered(request->type);
	if (relay->kind->is_distrusted)
		deadlines_watch(relay, request);
	/* A reload may have lowered the cap since the session was opened. */
	request->frame_cap =
	    MAX(request->frame_cap, max_frame_bytes(relay->session->options.max_output));

	/* One that is to be refused still takes its turn: an `open` goes in its place. */
	enum request_type type = request->verdict ? REQUEST_OPEN : request->type;
	struct buf *out =
	    upstream_begin(relay->user.upstream, request_type_name(type), &forward->exchange);

	json_put_string(out, "session", relay->remote_name);
	if (request->verdict)
		json_put_bool(out, "create", false);
	JSON_FOREACH (member, request->frame)
		if (!request->verdict && is_for_remote(relay, member))
			json_put_member(out, member);
	if (type == REQUEST_OPEN && !relay->session->established && relay->kind->shares_our_store)
		put_guarded(out, &relay->session->options.launch.guarded);
	/* There, all clients are one connection, and a takeover may be queued ahead of this. */
	if (epoch > relay->epoch_base)
		json_put_integer(out, "epoch", epoch - relay->epoch_base);
	upstream_send(relay->user.upstream);
}
