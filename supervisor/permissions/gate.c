#include "supervisor/permissions/gate.h"

#include <string.h>

#include "common/alloc.h"
#include "protocol/hosts.h"
#include "protocol/json_write.h"
#include "protocol/oneshot.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/permissions/authority.h"
#include "supervisor/session/routing.h"

/* One permission. */
struct question {
	enum need need;
	char *target;
	char *path;   /* as a grant names the target; NULL if that is no path */
	char *host;   /* the same */
	bool is_rule; /* the target is one of the session's hosts */
};

struct gate {
	struct session *session;
	struct request *request;
	gate_callback *done;
	struct submission *submission;
	struct question *questions;
	size_t count, next;
};

static void on_decided(void *context, const struct json *reply);

static struct question *
add(struct gate *gate, enum need need, const char *target, const char *path)
{
	gate->questions = xreallocarray(gate->questions, gate->count + 1, sizeof(*gate->questions));
	gate->questions[gate->count] =
	    (struct question){need, xstrdup(target), .path = xstrdup(path)};
	return &gate->questions[gate->count++];
}

static void
add_hosts(struct gate *gate, const struct strlist *rules)
{
	struct endpoint rule;

	for (size_t i = 0; i < rules->count; i++) {
		struct question *question = add(gate, NEED_NETWORK, rules->items[i], NULL);

		question->host =
		    host_rule_parse(rules->items[i], &rule) ? xstrdup(rule.host) : NULL;
		question->is_rule = question->host != NULL;
	}
}

static void
add_paths(struct gate *gate, const struct strlist *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		add(gate, NEED_WORKSPACE, paths->items[i], paths->items[i]);
}

/* An interpreter needs a grant because a sandbox shows its installation and its packages. */
static void
list_questions(struct gate *gate, const struct path_lookup *lookup)
{
	const struct session_options *options = &gate->session->options;
	const char *python = request_string(gate->request, "python");

	/* A shared sandbox has been granted already. */
	if (!request_string(gate->request, "share")) {
		add_paths(gate, &lookup->workspace);
		add_paths(gate, &lookup->read);
		add_paths(gate, &lookup->write);
		if (options->launch.network)
			add(gate, NEED_NETWORK, "host", NULL);
		add_hosts(gate, &options->launch.hosts);
		if (options->launch.gpu)
			add(gate, NEED_GPU, "all", NULL);
	}
	if (options->chooses_code)
		add(gate, NEED_INTERPRETER, options->template_key.interpreter,
		    path_lookup_first(&lookup->interpreter));
	if (python)
		add(gate, NEED_INTERPRETER, python, path_lookup_first(&lookup->python));
}

static void
destroy(struct gate *gate)
{
	for (size_t i = 0; i < gate->count; i++) {
		free(gate->questions[i].target);
		free(gate->questions[i].path);
		free(gate->questions[i].host);
	}
	free(gate->questions);
	free(gate);
}

static void
ask(struct gate *gate)
{
	const struct question *question = &gate->questions[gate->next++];
	struct buf message = {0};

	json_open(&message, NULL, '{');
	json_put_string(&message, "event", "decision");
	json_put_string(&message, "tool", pseudo_tools[question->need]);
	json_put_string(&message, "target", question->target);
	json_put_any_string(&message, "path", question->path);
	json_put_any_string(&message, "host", question->host);
	json_close(&message, '}');
	gate->submission =
	    authority_submit(gate->session, &message, gate->request, on_decided, gate);
	buf_free(&message);
}

static bool
needs_approval(const struct session_options *options, const char *host)
{
	struct claim claim = {.tool = pseudo_tools[NEED_NETWORK],
	                      .writes_or_sends = true,
	                      .host = host,
	                      .taint = options->taint,
	                      .has_seen_untrusted = options->untrusted};

	return grants_rule(&settings.grants, &claim).mode == GRANT_ASK;
}

/* A rule for localhost brings the rule for its address, and a person is not asked about that too.
 */
static void
approve_rule(struct gate *gate, const struct question *question)
{
	struct network *network = &gate->session->options.network;
	const struct question *next = &gate->questions[gate->next];

	network_approve(network, question->target);
	if (gate->next < gate->count && next->is_rule && strcmp(question->host, "localhost") == 0 &&
	    strcmp(next->host, "127.0.0.1") == 0 &&
	    strcmp(strchrnul(question->target, ':'), strchrnul(next->target, ':')) == 0 &&
	    needs_approval(&gate->session->options, next->host)) {
		network_approve(network, next->target);
		gate->next++;
	}
}

static void
on_decided(void *context, const struct json *reply)
{
	struct gate *gate = context;
	const struct question *question = &gate->questions[gate->next - 1];

	if (question->is_rule && json_bool(json_get(reply, "approved"), false))
		approve_rule(gate, question);
	if (!reply_code(reply) && gate->next < gate->count) {
		ask(gate);
		return;
	}
	gate->done(gate->session, reply_code(reply), reply_message(reply));
	destroy(gate);
}

static bool
is_needed(void)
{
	return !settings.grants.is_built_in && !settings.is_remote;
}

struct gate *
gate_start(struct session *session, struct request *open, const struct path_lookup *lookup,
           gate_callback *done)
{
	if (!is_needed())
		return NULL;
	struct gate *gate = xcalloc(1, sizeof(*gate));

	*gate = (struct gate){session, open, .done = done};
	list_questions(gate, lookup);
	if (gate->count == 0) {
		destroy(gate);
		return NULL;
	}
	ask(gate);
	return gate;
}

void
gate_cancel(struct gate *gate)
{
	authority_withdraw(gate->submission);
	destroy(gate);
}

static void
on_forward_decided(struct session *session, enum error_code code, const char *message)
{
	struct request *request = session_take_prepared(session);

	request->answered = NULL;
	if (code)
		request_fail(request, code, "%s", message);
	else
		session->ops->submit(session, request);
	session_resume(session);
}

static void
on_forward_aborted(void *gate)
{
	gate_cancel(gate);
}

bool
gate_admit_forward(struct session *session, struct request *request)
{
	if (!is_needed())
		return true;
	struct gate *gate = xcalloc(1, sizeof(*gate));
	char *target =
	    xasprintf("forward:%d", (int)json_integer(request_field(request, "port"), 0));

	*gate = (struct gate){session, request, .done = on_forward_decided};
	add(gate, NEED_NETWORK, target, NULL)->host = xstrdup("127.0.0.1");
	request->answered = on_forward_aborted;
	request->context = gate;
	session_prepare(session, request, true);
	ask(gate);
	free(target);
	return false;
}
