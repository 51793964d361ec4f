#include "supervisor/permissions/gate.h"

#include "common/alloc.h"
#include "supervisor/local/closing.h"
#include "supervisor/permissions/authority.h"

struct gate {
	struct session *session;
	struct request *request;
	void (*admit)(struct session *session, struct request *request);
	struct submission *submission;
	struct watch owner_gone;
	enum need need;
};

static void on_decided(void *context, const struct json *verdict);

/* What it would be asked about, or NULL. A template runs outside the sandbox, hence the last. */
static const char *
target_of(const struct session *session, enum need need)
{
	const struct session_options *options = &session->options;

	if (need == NEED_WORKSPACE)
		return options->launch.workspace;
	if (need == NEED_NETWORK)
		return options->launch.network ? "host" : NULL;
	return options->chooses_code ? options->template_key.interpreter : NULL;
}

bool
gate_is_needed(const struct session *session)
{
	if (settings.grants.is_built_in || settings.is_remote)
		return false;
	for (enum need need = 0; need < NEEDS; need++)
		if (target_of(session, need))
			return true;
	return false;
}

void
gate_refuse(struct session *session, enum error_code code, const char *message)
{
	struct gate *gate = session->gate;

	if (gate->submission)
		authority_withdraw(gate->submission);
	watch_cancel(&gate->owner_gone);
	request_fail(gate->request, code, "%s", message);
	free(gate);
	session->gate = NULL;
	session_unregister(session);
	closing_release_latecomers(session);
	session_free(session);
}

static void
go_on(struct session *session)
{
	struct gate *gate = session->gate;
	struct buf message = {0};
	const char *target = NULL;

	while (gate->need < NEEDS && !(target = target_of(session, gate->need)))
		gate->need++;
	if (target) {
		char *path = gate->need == NEED_INTERPRETER && target[0] == '/'
		                 ? grants_name_interpreter(target)
		                 : xstrdup(target);

		json_open(&message, NULL, '{');
		json_put_string(&message, "event", "decision");
		json_put_string(&message, "tool", pseudo_tools[gate->need++]);
		json_put_string(&message, "target", target);
		if (target[0] == '/')
			json_put_string(&message, "path", path);
		json_close(&message, '}');
		gate->submission =
		    authority_submit(session, &message, gate->request, on_decided, session);
		buf_free(&message);
		free(path);
	} else if (!session->is_named && gate->request->connection->gone) {
		gate_refuse(session, ERROR_ABORTED, "the client has gone");
	} else {
		session->gate = NULL;
		watch_cancel(&gate->owner_gone);
		gate->admit(session, gate->request);
		free(gate);
		closing_release_latecomers(session);
	}
}

static void
on_decided(void *context, const struct json *verdict)
{
	struct session *session = context;

	session->gate->submission = NULL;
	if (reply_code(verdict))
		gate_refuse(session, reply_code(verdict), reply_message(verdict));
	else
		go_on(session);
}

static void
on_owner_gone(struct watch *watch)
{
	gate_refuse(CONTAINER_OF(watch, struct gate, owner_gone)->session, ERROR_ABORTED,
	            "the client has gone");
}

void
gate_begin(struct session *session, struct request *request,
           void (*admit)(struct session *session, struct request *request))
{
	session->gate = xcalloc(1, sizeof(*session->gate));
	*session->gate = (struct gate){session, request, .admit = admit};
	if (!session->is_named)
		connection_watch(request->connection, CONNECTION_GONE, &session->gate->owner_gone,
		                 on_owner_gone);
	go_on(session);
}
