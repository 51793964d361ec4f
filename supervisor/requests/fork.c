/* `fork`: makes a new session from the kernel, a snapshot or a checkpoint. */
#include "supervisor/local/fork.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/local/isolated_fork.h"
#include "supervisor/local/session.h"
#include "supervisor/local/task.h"
#include "supervisor/remote/remote.h"
#include "supervisor/remote/translation.h"
#include "supervisor/services/checkpoints.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/options.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"

static struct task *
start(struct local_session *session, struct request *request)
{
	if (request_names_checkpoint(request))
		return checkpoints_fork(session, request);
	return (request_flag(request, "isolate") ? isolated_fork_start : fork_start)(session,
	                                                                             request);
}

static bool
is_of_kernel(const struct request *request)
{
	return !request_string(request, "snapshot") && !request_names_checkpoint(request);
}

static bool
receive_remote(struct remote_session *remote, struct request *request)
{
	struct buf why = {0};
	enum error_code code = registry_check_room(request_string(request, "name"), true, &why);

	if (code)
		remote_refuse(remote, request, code, buf_string(&why));
	buf_free(&why);
	return !code;
}

static void
respond(struct remote_session *parent, struct request *request, const struct json *response)
{
	if (reply_code(response)) {
		translation_respond(parent, request, response);
		return;
	}

	struct remote_session *child =
	    remote_session_fork(parent, request, json_string(json_get(response, "session")) ?: "");
	bool has_lost_owner = !child->base.is_named && request->connection->gone;

	translation_respond(child, request, response);
	if (has_lost_owner)
		session_submit(&child->base,
		               request_internal("close", child->base.name, NULL, false));
}

static void
note_stored(struct remote_session *parent, struct request *request, const struct json *response)
{
	bool has_succeeded = response && !reply_code(response);
	const char *name = has_succeeded ? json_string(json_get(response, "session"))
	                                 : request_string(request, "name");
	struct session_options options;

	/* An unnamed fork whose name never arrives is deleted at the next start. */
	if (!name || !request_names_checkpoint(request))
		return;
	session_options_copy(&options, &parent->base.options);
	session_options_make_managed(&options);
	/* After a refusal the fork is rarely stored, and its name must be free at once. */
	if (has_succeeded || !response)
		catalog_note(name, options.stored);
	if (!has_succeeded)
		catalog_recheck(name, options.stored);
	session_options_free(&options);
}

static const struct local_handler local_handler = {.task = start,
                                                   .task_needs_kernel = is_of_kernel};

static const struct remote_handler remote_handler = {.receive = receive_remote,
                                                     .respond = respond,
                                                     .needs_store = request_names_checkpoint,
                                                     .note_stored = note_stored,
                                                     .has_other_generation = true};

REQUEST_TYPE(fork, .roles = ROLE_CLIENT,
             .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED | REQUEST_FORKS, .local = &local_handler,
             .remote = &remote_handler);
