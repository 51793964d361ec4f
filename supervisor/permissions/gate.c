#include "supervisor/permissions/gate.h"

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "protocol/oneshot.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/permissions/authority.h"

struct gate {
	struct session *session;
	struct request *open;
	char *grant_name;
	gate_callback *done;
	struct submission *submission;
	enum need need;
};

static void on_decided(void *context, const struct json *reply);

/* The target of a need, or NULL. Interpreters need a grant because templates are not sandboxed. */
static const char *
target_of(const struct session_options *options, enum need need)
{
	if (need == NEED_WORKSPACE)
		return options->launch.workspace;
	if (need == NEED_NETWORK)
		return options->launch.network ? "host" : NULL;
	return options->chooses_code ? options->template_key.interpreter : NULL;
}

/* Gives NEEDS if no need is left. */
static enum need
next_need(const struct session_options *options, enum need from)
{
	while (from < NEEDS && !target_of(options, from))
		from++;
	return from;
}

bool
gate_is_needed(const struct session_options *options)
{
	return !settings.grants.is_built_in && !settings.is_remote && next_need(options, 0) < NEEDS;
}

static void
ask(struct gate *gate)
{
	const char *target = target_of(&gate->session->options, gate->need);
	struct buf message = {0};

	json_open(&message, NULL, '{');
	json_put_string(&message, "event", "decision");
	json_put_string(&message, "tool", pseudo_tools[gate->need]);
	json_put_string(&message, "target", target);
	if (target[0] == '/')
		json_put_string(&message, "path",
		                gate->need == NEED_INTERPRETER ? gate->grant_name : target);
	json_close(&message, '}');
	gate->submission = authority_submit(gate->session, &message, gate->open, on_decided, gate);
	buf_free(&message);
}

static void
on_decided(void *context, const struct json *reply)
{
	struct gate *gate = context;

	gate->need = next_need(&gate->session->options, gate->need + 1);
	if (!reply_code(reply) && gate->need < NEEDS) {
		ask(gate);
		return;
	}
	gate->done(gate->session, reply_code(reply), reply_message(reply));
	free(gate->grant_name);
	free(gate);
}

struct gate *
gate_start(struct session *session, struct request *open, const char *grant_name,
           gate_callback *done)
{
	struct gate *gate = xcalloc(1, sizeof(*gate));

	*gate = (struct gate){session, open, xstrdup(grant_name), done,
	                      .need = next_need(&session->options, 0)};
	ask(gate);
	return gate;
}

void
gate_cancel(struct gate *gate)
{
	authority_withdraw(gate->submission);
	free(gate->grant_name);
	free(gate);
}
