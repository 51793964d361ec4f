#include "supervisor/permissions/host_decision.h"

#include <string.h>

#include "common/alloc.h"
#include "protocol/hosts.h"
#include "protocol/json_write.h"
#include "supervisor/config/settings.h"
#include "supervisor/permissions/approvals.h"
#include "supervisor/permissions/connection_log.h"

struct host_decision {
	struct json *question;
	struct endpoint target;
	char rule[ENDPOINT_SIZE]; /* what an approval is for */
	struct approval approval;
	reply_callback *done; /* NULL once the decision is withdrawn */
	void *context;
	struct buf reply;
	ev_timer later;
};

static const char *
text_of(const struct json *question, const char *key)
{
	return json_string(json_get(question, key)) ?: "";
}

static bool
has_flag(const struct host_decision *decision, const char *key)
{
	return json_bool(json_get(decision->question, key), false);
}

static struct connection_record
record_of(const struct json *question)
{
	return (struct connection_record){
	    .sandbox = text_of(question, "sandbox"),
	    .session = json_string(json_first(json_get(question, "sessions"))) ?: "",
	    .target = text_of(question, "target")};
}

void
host_decision_record(const struct json *report)
{
	struct connection_record record = record_of(report);
	int64_t dropped = json_integer(json_get(report, "dropped"), 0);

	record.code = ERROR_FORBIDDEN;
	record.reason = text_of(report, "reason");
	if (dropped > 0)
		connection_log_count(&record, dropped);
	else
		connection_log_add(&record, NULL, NULL);
}

static void
deliver(struct host_decision *decision)
{
	json_close(&decision->reply, '}');

	struct json *reply = json_try(decision->reply.data, decision->reply.len);

	if (decision->done)
		decision->done(decision->context, reply);
	json_free(reply);
	json_free(decision->question);
	buf_free(&decision->reply);
	free(decision);
}

static void
on_later(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	deliver(CONTAINER_OF(timer, struct host_decision, later));
}

static void
set_refusal(struct host_decision *decision, enum error_code code, const char *message)
{
	struct buf *out = &decision->reply;

	buf_clear(out);
	json_open(out, NULL, '{');
	json_open(out, "error", '{');
	error_put(out, code, message, strlen(message));
	json_close(out, '}');
}

static void
on_permission_recorded(void *context, const struct json *reply)
{
	char *message = xasprintf("the audit log cannot be written: %s", reply_message(reply));

	if (reply_code(reply))
		set_refusal(context, ERROR_STORAGE_FAILED, message);
	free(message);
	deliver(context);
}

static void
on_refusal_recorded(void *context, const struct json *reply UNUSED)
{
	deliver(context);
}

static void
record_decision(struct host_decision *decision, const struct grant *grant, enum error_code code)
{
	struct connection_record record = record_of(decision->question);

	record.code = code;
	record.grant = grant ? grant->file ?: "built-in" : NULL;
	record.approval = decision->approval.number;
	if (!connection_log_add(&record, code ? on_refusal_recorded : on_permission_recorded,
	                        decision))
		ev_timer_start(EV_DEFAULT, &decision->later);
}

static void
refuse(struct host_decision *decision, const struct grant *grant, enum error_code code,
       const char *message)
{
	set_refusal(decision, code, message);
	/* A person who has said no is not asked again for each retry. */
	json_put_if_true(&decision->reply, "remember",
	                 decision->approval.number && code == ERROR_DENIED);
	record_decision(decision, grant, code);
}

static struct claim
claim_of(const struct host_decision *decision)
{
	return (struct claim){.tool = pseudo_tools[NEED_NETWORK],
	                      .writes_or_sends = true,
	                      .host = decision->target.host,
	                      .taint = taint_named(text_of(decision->question, "taint")),
	                      .has_seen_untrusted = has_flag(decision, "untrusted")};
}

/* An `auto` grant allows a host to be listed, and does not reach a host that is not. */
static struct ruling
rule(const struct host_decision *decision, const struct claim *claim)
{
	struct ruling ruling = grants_rule(&settings.grants, claim);

	if (!has_flag(decision, "listed") && ruling.mode != GRANT_DENY)
		ruling.mode = ruling.can_ask ? GRANT_ASK : GRANT_NONE;
	return ruling;
}

/* What was agreed for *.NAME says nothing of a subdomain that has a grant of its own. */
static bool
was_approved(const struct host_decision *decision, const struct ruling *ruling)
{
	struct claim claim = claim_of(decision);

	claim.host = json_string(json_get(decision->question, "approved"));
	return claim.host && grants_rule(&settings.grants, &claim).grant == ruling->grant;
}

/* Whether the next connection would be allowed too, once this one has raised the taint. */
static bool
will_hold(const struct host_decision *decision, const struct ruling *ruling)
{
	struct claim claim = claim_of(decision);
	bool is_approved =
	    decision->approval.number ||
	    (was_approved(decision, ruling) && ruling->untrusted <= claim.has_seen_untrusted);

	claim.taint = MAX(claim.taint, ruling->result_class);
	claim.has_seen_untrusted |= ruling->untrusted;

	enum grant_mode next = rule(decision, &claim).mode;

	return next == GRANT_AUTO || (next == GRANT_ASK && is_approved);
}

static void
allow(struct host_decision *decision, const struct ruling *ruling)
{
	struct buf *out = &decision->reply;

	json_open(out, NULL, '{');
	json_put_bool(out, "ok", true);
	json_put_string(out, "taint", taint_names[ruling->result_class]);
	json_put_bool(out, "untrusted", ruling->untrusted);
	json_put_bool(out, "remember", will_hold(decision, ruling));
	json_put_bool(out, "approved", decision->approval.number);
	json_put_strings(out, "addresses", &ruling->grant->hosts);
	record_decision(decision, ruling->grant, ERROR_NONE);
}

static void on_settled(struct approval *approval, enum error_code code, const char *message);

static void
ask_person(struct host_decision *decision, const struct grant *grant)
{
	const char *refusal = "it needs approval, and too many hosts are waiting already";

	decision->approval = (struct approval){
	    record_of(decision->question).session, pseudo_tools[NEED_NETWORK],
	    endpoint_format_rule(decision->rule, &decision->target), .settled = on_settled};
	if (has_flag(decision, "crowded") || (refusal = approval_open(&decision->approval, NULL)))
		refuse(decision, grant, ERROR_DENIED, refusal);
}

static void
decide(struct host_decision *decision)
{
	struct claim claim = claim_of(decision);
	struct ruling ruling = rule(decision, &claim);

	if (ruling.mode == GRANT_DENY)
		refuse(decision, ruling.grant, ERROR_DENIED, "a grant denies that host");
	else if (ruling.mode == GRANT_NONE && !has_flag(decision, "listed"))
		refuse(decision, NULL, ERROR_FORBIDDEN, "it is not listed");
	else if (ruling.mode == GRANT_NONE)
		refuse(decision, NULL, ERROR_NO_GRANT,
		       claim.taint == TAINT_SECRET
		           ? "no grant allows that host to a session that has seen secret data"
		       : claim.taint == TAINT_PRIVATE
		           ? "no grant allows that host to a session that has seen private data"
		           : "no grant allows that host");
	else if (!connection_log_has_room(text_of(decision->question, "sandbox")))
		refuse(decision, NULL, ERROR_LIMIT,
		       "the sandbox has reached too many different hosts in the last minute");
	else if (ruling.mode == GRANT_ASK && !decision->approval.number &&
	         !was_approved(decision, &ruling))
		ask_person(decision, ruling.grant);
	else
		allow(decision, &ruling);
}

/* The grants may have changed while the approval was pending. */
static void
on_settled(struct approval *approval, enum error_code code, const char *message)
{
	struct host_decision *decision = CONTAINER_OF(approval, struct host_decision, approval);
	struct claim claim = claim_of(decision);

	if (code)
		refuse(decision, rule(decision, &claim).grant, code, message);
	else
		decide(decision);
}

struct host_decision *
host_decision_start(const struct json *question, reply_callback *done, void *context)
{
	struct host_decision *decision = xcalloc(1, sizeof(*decision));
	const char *target = text_of(question, "target");
	struct buf text = {0};

	json_put_value(&text, NULL, question);
	*decision =
	    (struct host_decision){json_try(text.data, text.len), .done = done, .context = context};
	buf_free(&text);
	ev_timer_init(&decision->later, on_later, 0, 0);
	if (endpoint_parse(target, strlen(target), &decision->target))
		decide(decision);
	else
		refuse(decision, NULL, ERROR_BAD_REQUEST, "that is not a host");
	return decision;
}

int64_t
host_decision_approval(const struct host_decision *decision)
{
	return decision->approval.is_pending ? decision->approval.number : 0;
}

void
host_decision_withdraw(struct host_decision *decision)
{
	decision->done = NULL;
	if (decision->approval.is_pending) {
		approval_withdraw(&decision->approval);
		refuse(decision, NULL, ERROR_ABORTED, "it was withdrawn");
	}
}
