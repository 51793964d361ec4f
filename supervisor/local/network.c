#include "supervisor/local/network.h"

#include <inttypes.h>
#include <string.h>

#include "common/alloc.h"
#include "common/random.h"
#include "protocol/json_write.h"
#include "supervisor/base/register.h"
#include "supervisor/local/members.h"
#include "supervisor/local/network_guards.h"
#include "supervisor/local/runs.h"
#include "supervisor/permissions/approvals.h"
#include "supervisor/plan/network.h"
#include "supervisor/session/sharing.h"

#define FLAG "--allow-host"
#define NO_ID (-1)

/* The owner of a proxy. */
struct gateway {
	struct proxy *proxy;
	char id[RUN_ID_SIZE];
	LIST_HEAD(, ask) asks;
	unsigned round;    /* counts the times that earlier answers have ceased to hold */
	bool has_answered; /* since the program last forgot */
	bool has_paused;   /* runs' clocks */
	bool has_denial;   /* which the program remembers */
};

struct ask {
	LIST_ENTRY(ask) entry;
	struct gateway *gateway;
	int64_t id; /* NO_ID if the program that asked has ended */
	struct endpoint target;
	char *session; /* for which it is asked */
	unsigned round;
	struct host_question question;
};

static size_t
count_pending(const struct gateway *gateway)
{
	const struct ask *ask;
	size_t count = 0;

	LIST_FOREACH (ask, &gateway->asks, entry)
		count += ask->question.approval != 0;
	return count;
}

static void
set_paused(struct run *run, bool is_paused)
{
	if (run->network.is_paused != is_paused)
		(is_paused ? run_pause_clock : run_resume_clock)(run);
	run->network.is_paused = is_paused;
}

static void
update_clocks(struct gateway *gateway)
{
	bool is_pending = count_pending(gateway) > 0;
	struct local_session *session;
	struct run *run;

	if (is_pending == gateway->has_paused)
		return;
	gateway->has_paused = is_pending;
	MEMBERS_FOREACH (session, gateway->proxy)
		RUNS_FOREACH (run, session)
			if (worker_proxy(run->worker) == gateway->proxy)
				set_paused(run, is_pending);
}

static void
announce(const struct ask *ask, struct request *listener)
{
	approval_announce(&(struct approval){ask->session, pseudo_tools[NEED_NETWORK],
	                                     ENDPOINT_RULE(&ask->target),
	                                     .number = ask->question.approval},
	                  listener);
}

static struct gateway *
gateway_of(const struct worker *worker)
{
	return worker_proxy(worker) ? worker_proxy(worker)->owner : NULL;
}

void
network_announce(const struct run *run, struct request *listener)
{
	const struct gateway *gateway = gateway_of(run->worker);
	const struct ask *ask;

	if (!gateway || !listener)
		return;
	LIST_FOREACH (ask, &gateway->asks, entry)
		if (ask->question.approval)
			announce(ask, listener);
}

/* A client that follows several runs is asked once. */
static void
on_waiting(struct host_question *question)
{
	const struct ask *ask = CONTAINER_OF(question, struct ask, question);
	const struct connection *told = NULL;
	struct local_session *session;
	struct request *listener;
	struct run *run;

	update_clocks(ask->gateway);
	MEMBERS_FOREACH (session, ask->gateway->proxy)
		RUNS_FOREACH (run, session)
			if (question->approval && network_run_is_active(run) &&
			    (listener = stream_listener(&run->stream)) &&
			    listener->connection != told) {
				told = listener->connection;
				announce(ask, listener);
			}
}

/* Leaves the object open. */
static void
begin_question(struct buf *out, const struct gateway *gateway, const struct local_session *subject,
               const struct endpoint *target)
{
	struct local_session *session;

	json_open(out, NULL, '{');
	json_put_string(out, "sandbox", gateway->id);
	json_put_string(out, "target", ENDPOINT_TEXT(target));
	json_open(out, "sessions", '[');
	json_put_string(out, NULL, subject->base.name);
	MEMBERS_FOREACH (session, gateway->proxy)
		if (session != subject)
			json_put_string(out, NULL, session->base.name);
	json_close(out, ']');
}

static void
destroy_ask(struct ask *ask)
{
	decider_withdraw(&ask->question);
	LIST_REMOVE(ask, entry);
	free(ask->session);
	free(ask);
}

static char *
describe_refusal(const struct endpoint *target, const struct json *reply)
{
	const char *cause = reply ? reply_message(reply) : "its session has ended";
	char *remedy = xasprintf("it is not an allowed host; to allow it, give " FLAG " %s",
	                         host_short_name(target) ?: ENDPOINT_RULE(target));
	char *message = xasprintf("the connection to %s was refused: %s", ENDPOINT_TEXT(target),
	                          reply_code(reply) == ERROR_FORBIDDEN ? remedy : cause);

	free(remedy);
	return message;
}

static void
answer_proxy(struct ask *ask, const struct json *reply)
{
	struct gateway *gateway = ask->gateway;
	bool remembers = json_bool(json_get(reply, "remember"), false);

	if (ask->id != NO_ID) {
		struct buf *out = proxy_begin(gateway->proxy, "decide");
		char *message = reply_code(reply) ? describe_refusal(&ask->target, reply) : NULL;

		json_put_integer(out, "id", ask->id);
		json_put_bool(out, "allow", !message);
		json_put_bool(out, "remember", remembers);
		json_put_any_string(out, "message", message);
		if (!message)
			json_put_value(out, "addresses", json_get(reply, "addresses"));
		proxy_send(gateway->proxy);
		gateway->has_answered = true;
		gateway->has_denial |= message && remembers;
		free(message);
	}
	destroy_ask(ask);
}

static void
submit(struct ask *ask)
{
	struct local_session *subject = members_likeliest(ask->gateway->proxy);
	struct buf text = {0};

	if (!subject) {
		answer_proxy(ask, NULL);
		return;
	}
	begin_question(&text, ask->gateway, subject, &ask->target);
	json_put_bool(&text, "listed",
	              host_rules_match(&subject->base.options.launch.hosts, &ask->target));
	members_put_standing(&text, ask->gateway->proxy, &ask->target);
	json_put_if_true(&text, "crowded", count_pending(ask->gateway) >= MAX_PENDING_HOSTS);
	json_close(&text, '}');
	replace_string(&ask->session, xstrdup(subject->base.name));
	ask->round = ask->gateway->round;
	decider_ask(&subject->decider, &ask->question, &text);
	buf_free(&text);
}

/* A permission that was given before the taint rose, or the grants changed, is asked for again. */
static void
on_answered(struct host_question *question, const struct json *reply)
{
	struct ask *ask = CONTAINER_OF(question, struct ask, question);
	struct gateway *gateway = ask->gateway;
	bool is_stale = !reply || (!reply_code(reply) && ask->round != gateway->round);
	const char *rule = ENDPOINT_RULE(&ask->target);
	struct local_session *session;

	MEMBERS_FOREACH (session, gateway->proxy)
		if (!is_stale)
			sharing_raise_taint(&session->base, reply);
	MEMBERS_FOREACH (session, gateway->proxy)
		if (json_bool(json_get(reply, "approved"), false))
			network_approve(&session->base.options.network, rule);
	if (is_stale)
		submit(ask);
	else
		answer_proxy(ask, reply);
	update_clocks(gateway);
}

/* An approval that is pending outlasts the program that asked for it. */
static void
take_ask(struct gateway *gateway, int64_t id, const struct endpoint *target)
{
	struct ask *ask;

	LIST_FOREACH (ask, &gateway->asks, entry)
		if (ask->id == NO_ID && endpoint_equal(&ask->target, target)) {
			ask->id = id;
			return;
		}
	ask = xcalloc(1, sizeof(*ask));
	*ask = (struct ask){.gateway = gateway,
	                    .id = id,
	                    .target = *target,
	                    .question = {on_waiting, .answered = on_answered}};
	LIST_INSERT_HEAD(&gateway->asks, ask, entry);
	submit(ask);
}

static void
record_refusal(const struct gateway *gateway, const struct endpoint *target, const char *reason,
               int64_t dropped)
{
	struct local_session *subject = members_likeliest(gateway->proxy);
	struct buf text = {0};

	if (!subject)
		return;
	begin_question(&text, gateway, subject, target);
	json_put_string(&text, "reason", reason);
	json_put_integer(&text, "dropped", dropped);
	json_close(&text, '}');
	decider_report(&subject->decider, &text);
	buf_free(&text);
}

static void
on_event(struct proxy *proxy, const struct json *event)
{
	const struct json *host = json_get(event, "host");
	const char *message = json_string(json_get(event, "message"));
	const char *reason = json_string(json_get(event, "reason")) ?: "";
	int64_t dropped = json_integer(json_get(event, "count"), 0);
	bool is_ours = strcmp(reason, "denied") == 0;
	struct endpoint target = {.port = json_integer(json_get(event, "port"), 0)};

	if (!host_normalise(json_string(host), json_length(host), target.host))
		target = (struct endpoint){.host = "*"};
	if (json_equals(json_get(event, "event"), "ask"))
		take_ask(proxy->owner, json_integer(json_get(event, "id"), 0), &target);
	if ((json_equals(json_get(event, "event"), "refused") && !is_ours) || dropped > 0)
		record_refusal(proxy->owner, &target, reason, dropped);
	if (message)
		members_guard(proxy, message,
		              (is_ours || strcmp(reason, "unlisted") == 0) && strstr(message, FLAG)
		                  ? host_short_name(&target) ?: ENDPOINT_RULE(&target)
		                  : NULL);
}

static bool
configure(struct proxy *proxy, struct buf *start)
{
	const struct local_session *session = members_next(proxy, NULL);

	if (!session)
		return false;
	if (!proxy->owner) {
		struct gateway *gateway = proxy->owner = xcalloc(1, sizeof(*gateway));

		gateway->proxy = proxy;
		random_hex(gateway->id, sizeof(gateway->id));
	}
	json_put_strings(start, "hosts", &session->base.options.launch.hosts);
	json_put_bool(start, "asks_unlisted", true);
	network_put_for_proxy(start, &session->base.options.network);
	network_put_user_variables(start, &session->base.options.access);
	return true;
}

static void
on_ended(struct proxy *proxy)
{
	struct gateway *gateway = proxy->owner;
	struct ask *ask;

	LIST_FOREACH (ask, &gateway->asks, entry)
		ask->id = NO_ID;
}

static void
on_failed(struct proxy *proxy, const char *cause)
{
	char *message = xasprintf("no host can be reached: %s", cause);

	members_guard(proxy, message, NULL);
	free(message);
}

/* No run is left whose clock the approvals have stopped, since no worker is. */
static void
on_freed(struct proxy *proxy)
{
	struct gateway *gateway = proxy->owner;

	for (struct ask *ask, *next = LIST_FIRST(&gateway->asks); (ask = next);) {
		next = LIST_NEXT(ask, entry);
		destroy_ask(ask);
	}
	free(gateway);
}

static const struct proxy_handlers handlers = {configure, on_event, on_ended, on_failed, on_freed};

REGISTER(proxy, proxy_register(&handlers));

static void
forget(struct gateway *gateway)
{
	if (!gateway)
		return;
	gateway->round++;
	if (gateway->has_answered)
		proxy_forget(gateway->proxy);
	gateway->has_answered = gateway->has_denial = false;
}

void
network_reconsider(struct local_session *session)
{
	const struct worker *worker;

	WORKERS_FOREACH (worker, &session->limits)
		forget(gateway_of(worker));
	forget(gateway_of(session->worker));
}

void
network_forget_denials(const struct worker *worker)
{
	struct gateway *gateway = gateway_of(worker);

	if (gateway && gateway->has_denial)
		forget(gateway);
}

void
network_begin_run(struct run *run)
{
	struct gateway *gateway = gateway_of(run->worker);

	if (!run->is_cell)
		return;
	network_guard_kept(run);
	if (gateway && gateway->has_paused) {
		set_paused(run, true);
		network_announce(run, stream_listener(&run->stream));
	}
}

static void
note_pending(struct run *run, const struct gateway *gateway)
{
	const struct ask *ask;

	LIST_FOREACH (ask, &gateway->asks, entry) {
		char *message =
		    xasprintf("%s still waits for approval: `cellar approve %" PRId64 "`",
		              ENDPOINT_RULE(&ask->target), ask->question.approval);

		if (ask->question.approval)
			network_guard_run(run, message, NULL);
		free(message);
	}
}

/* The proxy reports before a client hears, but sees a connection to a closed port only later. */
bool
network_end_run(struct run *run, void (*done)(struct proxy_wait *wait))
{
	const struct local_session *session = run->session;
	const struct gateway *gateway =
	    gateway_of(session->worker ?: LIST_FIRST(&session->limits.workers));

	if (!gateway)
		return false;
	proxy_drain(gateway->proxy);
	note_pending(run, gateway);
	return run->ending.code && proxy_sync(gateway->proxy, &run->network.wait, done);
}
