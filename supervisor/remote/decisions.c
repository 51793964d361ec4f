#include "supervisor/remote/decisions.h"

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "supervisor/permissions/host_decision.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/sharing.h"

struct decisions {
	struct exchange exchange;
	struct remote_session *remote;
	LIST_HEAD(, question) questions;
};

struct question {
	LIST_ENTRY(question) entry;
	struct decisions *decisions;
	struct host_decision *decision;
	struct strlist sessions;
	int64_t call;
};

static void
destroy_question(struct question *question)
{
	if (question->decision)
		host_decision_withdraw(question->decision);
	LIST_REMOVE(question, entry);
	strlist_free(&question->sessions);
	free(question);
}

static struct buf *
begin_answer(struct upstream *upstream, int64_t call)
{
	struct buf *out = upstream_begin(upstream, "host_response", NULL);

	json_put_integer(out, "call", call);
	return out;
}

static void
on_decided(void *context, const struct json *reply)
{
	struct question *question = context;
	struct upstream *upstream = question->decisions->remote->user.upstream;

	for (size_t i = 0; i < question->sessions.count; i++) {
		struct session *session = registry_find(question->sessions.items[i]);

		if (session)
			sharing_raise_taint(session, reply);
	}
	json_put_value(begin_answer(upstream, question->call), "result", reply);
	upstream_send(upstream);
	question->decision = NULL;
	destroy_question(question);
}

static void
take_question(struct decisions *decisions, const struct json *frame)
{
	struct upstream *upstream = decisions->remote->user.upstream;
	const struct json *fields = json_get(frame, "question");
	struct question *question = xcalloc(1, sizeof(*question));

	*question = (struct question){.decisions = decisions,
	                              .decision = host_decision_start(fields, on_decided, question),
	                              .call = json_integer(json_get(frame, "call"), 0)};
	LIST_INSERT_HEAD(&decisions->questions, question, entry);
	JSON_FOREACH (name, json_get(fields, "sessions"))
		strlist_add(&question->sessions, json_string(name) ?: "");
	if (host_decision_approval(question->decision)) {
		json_put_integer(
		    begin_answer(upstream, json_integer(json_get(frame, "approval_call"), 0)),
		    "result", host_decision_approval(question->decision));
		upstream_send(upstream);
	}
}

static void
on_frame(struct exchange *exchange, const struct json *frame)
{
	struct decisions *decisions = CONTAINER_OF(exchange, struct decisions, exchange);
	const struct json *type = json_get(frame, "type");
	struct question *question;

	if (json_equals(type, "question")) {
		take_question(decisions, frame);
	} else if (json_equals(type, "report")) {
		host_decision_record(json_get(frame, "report"));
	} else {
		LIST_FOREACH (question, &decisions->questions, entry)
			if (question->call == json_integer(json_get(frame, "withdrawn"), 0))
				break;
		if (question)
			destroy_question(question);
	}
}

static void
on_done(struct exchange *exchange, const struct json *response UNUSED)
{
	struct decisions *decisions = CONTAINER_OF(exchange, struct decisions, exchange);

	for (struct question *question, *next = LIST_FIRST(&decisions->questions);
	     (question = next);) {
		next = LIST_NEXT(question, entry);
		destroy_question(question);
	}
	decisions->remote->decisions = NULL;
	free(decisions);
}

void
decisions_start(struct remote_session *remote)
{
	struct upstream *upstream = remote->user.upstream;

	if (remote->decisions || remote->base.options.launch.hosts.count == 0 ||
	    remote->kind->is_distrusted)
		return;
	struct decisions *decisions = remote->decisions = xcalloc(1, sizeof(*decisions));

	*decisions = (struct decisions){{on_frame, on_done, .is_late = true}, .remote = remote};

	struct buf *out = upstream_begin(upstream, "decisions", &decisions->exchange);

	json_put_string(out, "session", remote->remote_name);
	json_put_any_strings(out, "approved", &remote->base.options.network.approved);
	upstream_send(upstream);
}

void
decisions_stop(struct remote_session *remote)
{
	if (!remote->decisions)
		return;
	upstream_forget(remote->user.upstream, &remote->decisions->exchange);
	on_done(&remote->decisions->exchange, NULL);
}

void
decisions_renew(struct remote_session *remote)
{
	if (!remote->decisions)
		return;
	json_put_string(upstream_begin_unanswered(remote->user.upstream, "decisions"), "session",
	                remote->remote_name);
	upstream_send(remote->user.upstream);
}
