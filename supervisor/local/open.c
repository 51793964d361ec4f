#include "supervisor/local/open.h"

#include <inttypes.h>
#include <string.h>

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "supervisor/session/attachments.h"

static const char *
network_name(const struct session *session)
{
	return session->options.launch.network ? "host" : "none";
}

static bool
agrees(const char *key, const char *wanted, const char *actual, struct buf *why)
{
	return !wanted || (actual && strcmp(wanted, actual) == 0) ||
	       fail(why, "its %s is %s, not %s", key, actual ?: "a managed one", wanted);
}

static bool
undo_steps_agree(const struct session_options *options, const struct request *request,
                 struct buf *why)
{
	int64_t wanted = json_integer(request_field(request, "undo_steps"), -1);

	if (wanted < 0)
		return true;
	if (!options->protect && json_bool(request_field(request, "protect"), true))
		return fail(why, "does not protect its cells; give undo_steps to a new session, or "
		                 "protect single cells (--protect)");
	return wanted == options->undo_steps ||
	       fail(why, "its undo_steps is %u, not %" PRId64, options->undo_steps, wanted);
}

static bool
check_agreement(const struct session *session, const struct request *request, struct buf *why)
{
	const struct session_options *options = &session->options;
	const char *workspace = request->workspace ?: request_string(request, "workspace");

	return agrees("kernel", request_string(request, "kernel"), options->kernel, why) &&
	       agrees("workspace", workspace, options->launch.workspace, why) &&
	       agrees("network", request_string(request, "network"), network_name(session), why) &&
	       documents_agree(request_field(request, "documents"), &options->documents,
	                       &options->launch, why) &&
	       agrees("interpreter", request_string(request, "interpreter"),
	              options->template_key.interpreter, why) &&
	       undo_steps_agree(options, request, why);
}

void
open_put_session(struct buf *out, const struct session *session, const char *origin)
{
	const struct session_options *options = &session->options;
	char *workspace = launch_path(&options->launch, FOLDER_WORKSPACE);

	json_put_string(out, "session", session->name);
	json_put_string(out, "origin", origin);
	json_put_integer(out, "generation", session->generation);
	json_put_string(out, "isolation", isolation_name(options->launch.isolation));
	json_put_string(out, "workspace", workspace);
	json_put_integer(out, "epoch", session->epoch);
	json_put_string(out, "kernel", options->kernel);
	json_put_string(out, "language", options->template_key.language->name);
	json_put_string(out, "interpreter", options->template_key.interpreter);
	json_put_string(out, "network", network_name(session));
	json_put_string(out, "taint", taint_names[options->taint]);
	json_put_bool(out, "untrusted", options->untrusted);
	json_put_bool(out, "durable", settings.is_durable);
	json_put_integer(out, "undo_steps", options->undo_steps);
	documents_put(out, &options->documents, &options->launch);
	free(workspace);
}

static void
take_over(struct local_session *session, struct connection *client)
{
	struct request *request;

	session->base.epoch++;
	attachments_note(&session->base, client);
	TAILQ_FOREACH (request, &session->queue, entry)
		if (attachments_is_stale(&session->base, request))
			request_reject(request, ERROR_STALE_EPOCH, STALE_MESSAGE);
}

void
open_answer(struct local_session *session, struct request *request)
{
	struct buf why = {0};

	if (!request->created && !check_agreement(&session->base, request, &why)) {
		request_fail(request, ERROR_EXISTS, "the session \"%s\" exists, and %s",
		             session->base.name, buf_string(&why));
		buf_free(&why);
		return;
	}
	session_options_raise_taint(&session->base.options, request->frame);
	if (request_flag(request, "takeover"))
		take_over(session, request->connection);
	attachments_note(&session->base, request->connection);

	struct buf *out = response_begin(request);
	open_put_session(out, &session->base,
	                 !request->created               ? "live"
	                 : session->origin.is_checkpoint ? "checkpoint"
	                                                 : "new");
	json_open(out, "guards", '[');
	for (size_t i = 0; i < session->origin.damaged.count; i++) {
		json_open(out, NULL, '{');
		json_put_string(out, "kind", "checkpoint");
		json_put_string(out, "message", session->origin.damaged.items[i]);
		json_close(out, '}');
	}
	json_close(out, ']');
	strlist_free(&session->origin.damaged);
	response_end(request);
}
