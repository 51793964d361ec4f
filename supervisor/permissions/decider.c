#include "supervisor/permissions/decider.h"

#include <string.h>

#include "protocol/json_write.h"
#include "supervisor/config/settings.h"
#include "supervisor/permissions/host_decision.h"

static void
set_approval(struct host_question *question, int64_t approval)
{
	if (question->approval == approval)
		return;
	question->approval = approval;
	question->waits(question);
}

static void
cancel_calls(struct host_question *question)
{
	call_cancel(&question->call);
	call_cancel(&question->approval_call);
}

void
decider_withdraw(struct host_question *question)
{
	struct request *request = question->decider ? question->decider->request : NULL;

	if (question->decision)
		host_decision_withdraw(question->decision);
	if (request && question->call.number) {
		json_put_integer(frame_begin(request, "withdrawal"), "withdrawn",
		                 question->call.number);
		frame_end(request);
	}
	if (question->decider)
		LIST_REMOVE(question, entry);
	cancel_calls(question);
	deadline_stop(&question->deadline);
	json_free(question->fields);
	*question = (struct host_question){question->waits, .answered = question->answered};
}

static void
finish(void *context, const struct json *reply)
{
	struct host_question *question = context;

	question->decision = NULL;
	decider_withdraw(question);
	question->answered(question, reply);
}

/* With no answer the main supervisor has gone, and on_input_ended() is about to hear of that. */
static void
on_reply(struct call *call, const struct json *answer)
{
	struct json *reply = json_parse_opaque(json_get(answer, "result"));

	if (reply)
		finish(CONTAINER_OF(call, struct host_question, call), reply);
	json_free(reply);
}

static void
on_approval(struct call *call, const struct json *answer)
{
	struct host_question *question = CONTAINER_OF(call, struct host_question, approval_call);

	if (!answer)
		return;
	deadline_stop(&question->deadline);
	set_approval(question, json_integer(json_get(answer, "result"), 0));
}

static bool
has_room(const struct decider *decider)
{
	return decider->request && request_backlog(decider->request) < MAX_BACKLOG_BYTES;
}

/* A host that is not listed needs a person, so it does not wait for a supervisor to come. */
static void
send_question(struct host_question *question)
{
	struct request *request = question->decider->request;
	bool is_sent = has_room(question->decider) &&
	               call_open(&question->call, request->connection, on_reply) &&
	               call_open(&question->approval_call, request->connection, on_approval);

	deadline_set(&question->deadline,
	             is_sent || json_bool(json_get(question->fields, "listed"), false)
	                 ? DECIDER_WAIT_SECONDS
	                 : DEADLINE_NOW);
	if (!is_sent)
		return;
	struct buf *out = frame_begin(request, "question");

	json_put_integer(out, "call", question->call.number);
	json_put_integer(out, "approval_call", question->approval_call.number);
	json_put_value(out, "question", question->fields);
	frame_end(request);
}

static void
on_unanswered(struct deadline *deadline)
{
	static const char message[] =
	    "no supervisor is there to decide on it; any `cellar` command starts one";
	struct host_question *question = CONTAINER_OF(deadline, struct host_question, deadline);
	bool is_listed = json_bool(json_get(question->fields, "listed"), false);
	struct buf text = {0};

	if (!question->decider) {
		finish(question, NULL);
		return;
	}
	json_put_value(&text, NULL, question->fields);
	buf_truncate(&text, text.len - 1);
	json_put_string(&text, "reason", "undecided");
	json_close(&text, '}');
	decider_report(question->decider, &text);

	buf_clear(&text);
	buf_add_string(&text, "{\"error\":{");
	error_put(&text, is_listed ? ERROR_DENIED : ERROR_FORBIDDEN, message, strlen(message));
	buf_add_string(&text, "}}");

	struct json *reply = json_try(text.data, text.len);

	finish(question, reply);
	json_free(reply);
	buf_free(&text);
}

void
decider_ask(struct decider *decider, struct host_question *question, const struct buf *text)
{
	question->fields = json_try(text->data, text->len);
	if (!settings.is_remote) {
		question->decision = host_decision_start(question->fields, finish, question);
		set_approval(question, host_decision_approval(question->decision));
		return;
	}
	question->decider = decider;
	LIST_INSERT_HEAD(&decider->questions, question, entry);
	deadline_init(&question->deadline, on_unanswered);
	send_question(question);
}

static void
send_report(struct request *request, const char *text)
{
	json_put_raw(frame_begin(request, "report"), "report", text, strlen(text));
	frame_end(request);
}

static void
send_waiting_reports(struct decider *decider)
{
	for (size_t i = 0; i < decider->reports.count; i++)
		send_report(decider->request, decider->reports.items[i]);
	strlist_free(&decider->reports);
}

void
decider_report(struct decider *decider, struct buf *text)
{
	if (!settings.is_remote) {
		struct json *report = json_try(text->data, text->len);

		host_decision_record(report);
		json_free(report);
	} else if (has_room(decider)) {
		send_waiting_reports(decider);
		send_report(decider->request, buf_string(text));
	} else if (decider->reports.count < MAX_WAITING_REPORTS) {
		strlist_add(&decider->reports, buf_string(text));
	}
}

static void
replace_request(struct decider *decider, struct request *request)
{
	watch_cancel(&decider->input_ended);
	if (decider->request)
		request_succeed(decider->request);
	decider->request = request;
}

static void
ask_again(struct decider *decider)
{
	struct host_question *question;

	LIST_FOREACH (question, &decider->questions, entry) {
		cancel_calls(question);
		set_approval(question, 0);
		send_question(question);
	}
}

static void
on_input_ended(struct watch *watch)
{
	struct decider *decider = CONTAINER_OF(watch, struct decider, input_ended);

	replace_request(decider, NULL);
	ask_again(decider);
}

void
decider_serve(struct decider *decider, struct request *request)
{
	bool is_same = decider->request && decider->request->connection == request->connection;

	if (is_same || request->connection->input_ended) {
		request_succeed(request);
		return;
	}
	replace_request(decider, request);
	connection_watch(request->connection, CONNECTION_INPUT_ENDED, &decider->input_ended,
	                 on_input_ended);
	send_waiting_reports(decider);
	ask_again(decider);
}

void
decider_close(struct decider *decider)
{
	struct host_question *question;

	while ((question = LIST_FIRST(&decider->questions))) {
		LIST_REMOVE(question, entry);
		question->decider = NULL;
		cancel_calls(question);
		deadline_set(&question->deadline, DEADLINE_NOW);
	}
	if (decider->request)
		send_waiting_reports(decider);
	replace_request(decider, NULL);
	strlist_free(&decider->reports);
}
