#include "supervisor/permissions/authority.h"

#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "protocol/json_write.h"
#include "protocol/tools.h"
#include "supervisor/base/home.h"
#include "supervisor/net/call.h"
#include "supervisor/permissions/approvals.h"
#include "supervisor/permissions/audit_queue.h"
#include "supervisor/sandbox/proxy.h"
#include "supervisor/session/sharing.h"

#define MAX_RECORDED_BYTES (16 * KIB)
#define EXIT_USAGE 2
#define PROXY_POLL_SECONDS 0.001

struct submission {
	struct session *session; /* NULL once the submission is withdrawn */
	char *session_name;
	struct json *message;
	reply_callback *done;
	void *context;
	struct approval approval;
	struct call call; /* in a remote supervisor, the question to the deciding supervisor */
	ev_timer later;
	struct buf reply;
};

static const char *
text_of(const struct submission *submission, const char *key)
{
	return json_string(json_get(submission->message, key));
}

static void
destroy(struct submission *submission)
{
	call_cancel(&submission->call);
	ev_timer_stop(EV_DEFAULT, &submission->later);
	json_free(submission->message);
	buf_free(&submission->reply);
	free(submission->session_name);
	free(submission);
}

static void
deliver(struct submission *submission, const struct json *reply)
{
	struct buf text = {0};

	if (submission->session)
		sharing_raise_taint(submission->session, reply);
	/* A cell gets no result while a connection that its new taint forbids may be open. */
	if (submission->session && submission->session->options.launch.hosts.count > 0 &&
	    proxies_are_forgetting()) {
		json_put_value(&text, NULL, reply);
		buf_free(&submission->reply);
		submission->reply = text;
		ev_timer_set(&submission->later, PROXY_POLL_SECONDS, 0);
		ev_timer_start(EV_DEFAULT, &submission->later);
		return;
	}
	if (submission->session)
		submission->done(submission->context, reply);
	destroy(submission);
}

static void
deliver_own(struct submission *submission)
{
	struct json *reply = json_try(submission->reply.data, submission->reply.len);

	deliver(submission, reply);
	json_free(reply);
}

/* A reply carries the session's taint, so that a remote supervisor stays up to date. */
static struct buf *
begin_reply(struct submission *submission)
{
	struct buf *out = &submission->reply;

	buf_clear(out);
	json_open(out, NULL, '{');
	if (submission->session) {
		const struct session_options *options = &submission->session->options;

		json_put_string(out, "taint", taint_names[options->taint]);
		json_put_bool(out, "untrusted", options->untrusted);
	}
	return out;
}

static void
raise_taint(const struct submission *submission)
{
	if (submission->session)
		sharing_raise_taint(submission->session, json_get(submission->message, "seen"));
}

static void
set_refusal(struct submission *submission, enum error_code code, const char *message)
{
	struct buf *out = begin_reply(submission);

	json_open(out, "error", '{');
	error_put(out, code, message, strlen(message));
	buf_add_string(out, "}}");
}

static void
on_recorded(void *context, const struct json *reply)
{
	struct submission *submission = context;

	if (reply_code(reply)) {
		char *message =
		    xasprintf("%s, but the audit log cannot be written: %s",
		              json_equals(json_get(submission->message, "event"), "result")
		                  ? "the tool ran"
		                  : "the tool was asked for",
		              reply_message(reply));

		log_warning("%s", message);
		set_refusal(submission, ERROR_STORAGE_FAILED, message);
		free(message);
	}
	deliver_own(submission);
}

static void
put_bounded(struct buf *out, const char *key, const char *text)
{
	if (text)
		json_put_text(out, key, text, strnlen(text, MAX_RECORDED_BYTES));
}

/* Begins a record. An error's message is left out: it may quote a file. */
static void
begin_record(struct buf *out, const struct submission *submission, const char *event,
             enum error_code code)
{
	json_open(out, NULL, '{');
	json_put_string(out, "event", event);
	json_put_string(out, "session", submission->session_name);
	put_bounded(out, "call", text_of(submission, "call"));
	put_bounded(out, "tool", text_of(submission, "tool"));
	put_bounded(out, "target", text_of(submission, "target"));
	put_bounded(out, "file", text_of(submission, "path"));
	put_bounded(out, "session_file", text_of(submission, "session_path"));
	json_put_bool(out, "ok", !code);
	if (code)
		json_put_string(out, "error", error_name(code));
}

static void
end_record(struct buf *record, struct submission *submission)
{
	json_close(record, '}');
	audit_queue_append(record, on_recorded, submission);
}

static void
set_permission(struct submission *submission, const struct ruling *ruling)
{
	struct buf *out = begin_reply(submission);

	json_put_bool(out, "ok", true);
	json_put_string(out, "result_class", taint_names[ruling->result_class]);
	json_put_bool(out, "result_untrusted", ruling->untrusted);
	json_put_if_true(out, "approved", submission->approval.number);
	/* A private address is allowed only if the grant names it, or the approver was shown it. */
	json_open(out, "addresses", '[');
	for (size_t i = 0; i < ruling->grant->hosts.count; i++)
		json_put_string(out, NULL, ruling->grant->hosts.items[i]);
	if (submission->approval.number && text_of(submission, "host"))
		json_put_string(out, NULL, text_of(submission, "host"));
	buf_add_string(out, "]}");
}

/* `grant` is the grant that decided the call, or NULL. */
static void
record_decision(struct submission *submission, const struct grant *grant, enum error_code code)
{
	struct buf record = {0};

	begin_record(&record, submission, "decision", code);
	if (grant)
		json_put_string(&record, "grant", grant->file ?: "built-in");
	if (submission->approval.number)
		json_put_integer(&record, "approval", submission->approval.number);
	end_record(&record, submission);
}

static void
refuse(struct submission *submission, const struct grant *grant, enum error_code code,
       const char *message)
{
	raise_taint(submission);
	set_refusal(submission, code, message);
	record_decision(submission, grant, code);
}

static struct ruling
rule(const struct submission *submission)
{
	const struct session_options *options = &submission->session->options;
	struct buf why = {0};
	const char *name = text_of(submission, "tool") ?: "";
	const struct tool *tool = tool_find(name, &why);

	buf_free(&why);
	return grants_rule(
	    &settings.grants,
	    &(struct claim){name, !tool || tool->writes, text_of(submission, "path"),
	                    text_of(submission, "named_path"), text_of(submission, "in_workspace"),
	                    text_of(submission, "named_in_workspace"), text_of(submission, "host"),
	                    options->taint, options->untrusted, text_of(submission, "session_path"),
	                    text_of(submission, "named_session_path")});
}

static void
decide_by(struct submission *submission, const struct ruling *ruling)
{
	if (ruling->mode == GRANT_AUTO || ruling->mode == GRANT_ASK) {
		set_permission(submission, ruling);
		record_decision(submission, ruling->grant, ERROR_NONE);
		return;
	}
	const char *tool = text_of(submission, "tool") ?: "",
	           *target = text_of(submission, "target") ?: "";
	enum taint taint = submission->session->options.taint;
	char *message =
	    ruling->mode == GRANT_DENY
	        ? xasprintf("a grant denies %s on %s", tool, target)
	        : xasprintf("no grant allows %s on %s%s", tool, target,
	                    taint == TAINT_SECRET ? " to a session that has seen secret data" : "");

	refuse(submission, ruling->grant,
	       ruling->mode == GRANT_DENY ? ERROR_DENIED : ERROR_NO_GRANT, message);
	free(message);
}

/* The grants, or the session's taint, may have changed while the approval was pending. */
static void
on_settled(struct approval *approval, enum error_code code, const char *message)
{
	struct submission *submission = CONTAINER_OF(approval, struct submission, approval);
	struct ruling ruling = rule(submission);

	if (code)
		refuse(submission, ruling.grant, code, message);
	else
		decide_by(submission, &ruling);
}

static void
take_decision(struct submission *submission, struct request *listener)
{
	if (json_get(submission->message, "error")) {
		refuse(submission, NULL, reply_code(submission->message),
		       reply_message(submission->message));
		return;
	}
	struct ruling ruling = rule(submission);

	if (ruling.mode != GRANT_ASK) {
		decide_by(submission, &ruling);
		return;
	}
	if (json_bool(json_get(submission->message, "at_once"), false)) {
		json_put_bool(begin_reply(submission), "needs_approval", true);
		json_close(&submission->reply, '}');
		ev_timer_start(EV_DEFAULT, &submission->later);
		return;
	}
	submission->approval =
	    (struct approval){submission->session_name, text_of(submission, "tool"),
	                      text_of(submission, "target") ?: "",
	                      text_of(submission, "destination"), .settled = on_settled};

	const char *refusal = approval_open(&submission->approval, listener);
	if (refusal)
		refuse(submission, ruling.grant, ERROR_DENIED, refusal);
}

static void
take_result(struct submission *submission)
{
	const struct json *message = submission->message;
	enum error_code code = json_get(message, "error") ? reply_code(message) : ERROR_NONE;
	struct buf record = {0};

	raise_taint(submission);
	json_put_bool(begin_reply(submission), "ok", true);
	json_close(&submission->reply, '}');

	begin_record(&record, submission, "result", code);
	if (json_is_integer(json_get(message, "bytes")))
		json_put_integer(&record, "bytes", json_integer(json_get(message, "bytes"), 0));
	end_record(&record, submission);
}

static void
take_locate(struct submission *submission)
{
	struct buf *out = begin_reply(submission);

	json_put_bool(out, "ok", true);
	json_put_bool(out, "is_hosts",
	              grants_mean_host(&settings.grants, text_of(submission, "path") ?: "",
	                               text_of(submission, "folder") ?: "/"));
	json_close(out, '}');
	ev_timer_start(EV_DEFAULT, &submission->later);
}

static void
on_later(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	deliver_own(CONTAINER_OF(timer, struct submission, later));
}

static void
on_upstream_reply(struct call *call, const struct json *answer)
{
	struct submission *submission = CONTAINER_OF(call, struct submission, call);

	struct json *reply = json_parse_opaque(json_get(answer, "result"));

	if (reply)
		deliver(submission, reply);
	else
		deliver_own(submission);
	json_free(reply);
}

static void
submit_upstream(struct submission *submission, struct request *listener)
{
	set_refusal(submission, ERROR_DENIED,
	            "the supervisor that holds the grants is not listening");
	if (!listener || !call_open(&submission->call, listener->connection, on_upstream_reply)) {
		ev_timer_start(EV_DEFAULT, &submission->later);
		return;
	}
	struct buf *out = frame_begin(listener, "submission");

	json_put_integer(out, "call", submission->call.number);
	json_put_value(out, "message", submission->message);
	frame_end(listener);
}

struct submission *
authority_submit(struct session *session, const struct buf *message, struct request *listener,
                 reply_callback *done, void *context)
{
	struct submission *submission = xcalloc(1, sizeof(*submission));

	*submission =
	    (struct submission){session, xstrdup(session->name),
	                        json_try(message->data, message->len), done, .context = context};
	ev_timer_init(&submission->later, on_later, 0, 0);
	if (settings.is_remote)
		submit_upstream(submission, listener);
	else if (json_equals(json_get(submission->message, "event"), "result"))
		take_result(submission);
	else if (json_equals(json_get(submission->message, "event"), "locate"))
		take_locate(submission);
	else
		take_decision(submission, listener);
	return submission;
}

bool
authority_awaits_approval(const struct submission *submission)
{
	return submission->approval.is_pending;
}

void
authority_withdraw(struct submission *submission)
{
	submission->session = NULL;
	if (settings.is_remote) {
		destroy(submission);
	} else if (submission->approval.is_pending) {
		approval_withdraw(&submission->approval);
		refuse(submission, NULL, ERROR_ABORTED, "it was withdrawn");
	}
}

struct check {
	struct buf *why;
	bool is_over, accepted;
};

static void
on_checked(void *context, const struct json *reply)
{
	struct check *check = context;

	check->is_over = true;
	check->accepted = json_bool(json_get(reply, "accepted"), false);
	if (reply_code(reply))
		fail(check->why, "%s", reply_message(reply));
	if (json_string(json_get(reply, "recovered")))
		log_warning("%s", json_string(json_get(reply, "recovered")));
	if (check->accepted)
		log_warning("the break in the audit log is recorded, and accepted");
}

int
authority_check_audit(bool accept_break, struct buf *why)
{
	char *log = home_path("audit"), *head = home_path("store/audit.db");
	struct check check = {why, .is_over = access(log, F_OK) < 0 && access(head, F_OK) < 0};
	struct buf request = {0};

	buf_printf(&request, "{\"op\":\"check\",\"read_only\":false,\"accept_break\":%s}",
	           accept_break ? "true" : "false");
	if (!check.is_over)
		audit_queue_bypass(&request, on_checked, &check);
	while (!check.is_over)
		ev_run(EV_DEFAULT, EVRUN_ONCE);
	buf_free(&request);
	free(log);
	free(head);
	if (why->len > 0)
		return EXIT_FAILURE;
	if (!accept_break || check.accepted)
		return EXIT_SUCCESS;
	buf_add_string(why, "--accept-break: nothing to accept, for the audit log is whole");
	return EXIT_USAGE;
}
