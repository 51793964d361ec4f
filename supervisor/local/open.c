#include "supervisor/local/open.h"

#include <inttypes.h>
#include <string.h>

#include "common/alloc.h"
#include "common/user_home.h"
#include "protocol/json_write.h"
#include "supervisor/local/idle_stream.h"
#include "supervisor/session/attachments.h"
#include "supervisor/session/sharing.h"

static const char *
network_name(const struct session *session)
{
	return session->options.launch.network ? "host" : "none";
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
shares_with(const struct session *session, const char *name)
{
	const struct session *other;

	FOREACH_SHARER (other, session)
		if (strcmp(other->name, name) == 0)
			return true;
	return strcmp(session->name, name) == 0;
}

static bool
check_agreement(const struct local_session *local, const struct request *request, struct buf *why)
{
	const struct session *session = &local->base;
	const struct session_options *options = &session->options;
	const char *share = request_string(request, "share");

	return session_field_agrees("kernel", request_string(request, "kernel"), options->kernel,
	                            why) &&
	       session_options_agree(options, request->frame, request->workspace, why) &&
	       network_agrees(request->frame, &options->network, &options->launch.hosts, why) &&
	       session_field_agrees("interpreter", request_string(request, "interpreter"),
	                            options->template_key.interpreter, why) &&
	       session_field_agrees("python", request_string(request, "python"),
	                            options->access.python, why) &&
	       session_field_agrees("cwd", request_string(request, "cwd"), options->launch.cwd,
	                            why) &&
	       (!share || shares_with(session, share) ||
	        fail(why, "does not share a sandbox with \"%s\"", share)) &&
	       session_flag_agrees(request->frame, "ipython", local->has_ipython, why) &&
	       session_flag_agrees(request->frame, "track_files", options->tracks_files, why) &&
	       undo_steps_agree(options, request, why);
}

/* What a client needs, to tell whether the sandbox is why a cell has failed. */
static void
put_sandbox(struct buf *out, const struct local_session *session)
{
	const struct session_options *options = &session->base.options;
	const struct view *view = session->plan ? &session->plan->view : &(struct view){0};
	char *home = options->launch.isolation == ISOLATION_NONE
	                 ? xstrdup(user_home())
	                 : launch_path(&options->launch, FOLDER_HOME);

	json_put_strings(out, "read", &options->access.read);
	json_put_strings(out, "write", &options->access.write);
	json_open(out, "shown", '[');
	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count;
	     entry++)
		if ((entry->kind == VIEW_SHOWN || entry->kind == VIEW_READ_ONLY ||
		     entry->kind == VIEW_LINK ||
		     (entry->kind == VIEW_WRITABLE &&
		      !strlist_contains(&options->access.write, entry->path) &&
		      strcmp(entry->path, options->launch.workspace ?: "") != 0)) &&
		    !strlist_contains(&options->access.read, entry->path))
			json_put_string(out, NULL, entry->path);
	json_close(out, ']');
	json_put_bool(out, "gpu", options->launch.gpu);
	json_put_string(out, "home", home);
	free(home);
}

void
open_put_session(struct buf *out, const struct local_session *local, const char *origin)
{
	const struct session *session = &local->base;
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
	network_put(out, &options->network);
	json_put_string(out, "taint", taint_names[options->taint]);
	json_put_bool(out, "untrusted", options->untrusted);
	json_put_bool(out, "durable", settings.is_durable);
	json_put_integer(out, "undo_steps", options->undo_steps);
	json_put_bool(out, "track_files", options->tracks_files);
	json_put_bool(out, "isolated", options->launch.is_isolated);
	json_put_bool(out, "ipython", local->has_ipython);
	put_sandbox(out, local);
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
	if ((request = idle_stream_request(session))) {
		request_reject(request, ERROR_STALE_EPOCH, STALE_MESSAGE);
		idle_stream_stop(session);
	}
}

void
open_answer(struct local_session *session, struct request *request)
{
	struct buf why = {0};

	if (!request->created && !check_agreement(session, request, &why)) {
		request_fail(request, ERROR_EXISTS, "the session \"%s\" exists, and %s",
		             session->base.name, buf_string(&why));
		buf_free(&why);
		return;
	}
	sharing_raise_taint(&session->base, request->frame);
	if (request_flag(request, "takeover"))
		take_over(session, request->connection);
	attachments_note(&session->base, request->connection);

	struct buf *out = response_begin(request);
	open_put_session(out, session,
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
	for (size_t i = 0; request->created && session->plan && i < session->plan->guards.count;
	     i++)
		json_put_raw(out, NULL, session->plan->guards.items[i],
		             strlen(session->plan->guards.items[i]));
	if (request->created)
		network_put_guards(out, &session->base.options.network);
	json_close(out, ']');
	strlist_free(&session->origin.damaged);
	response_end(request);
}
