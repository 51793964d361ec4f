/* `open`: makes a session, resumes a stored session, or joins a live session. */
#include <string.h>

#include "common/alloc.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/daemon/opening.h"
#include "supervisor/local/session.h"
#include "supervisor/remote/remote.h"
#include "supervisor/remote/translation.h"
#include "supervisor/session/attachments.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/options.h"
#include "supervisor/session/path_lookup.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"
#include "supervisor/session/sharing.h"

static void
handle(struct request *request)
{
	const char *name = request_string(request, "session");
	const char *stored = name ? catalog_find(name) : NULL;
	struct session *session = name ? registry_find(name) : NULL;
	struct buf why = {0};

	if (!network_check_fields(request->frame, &why)) {
		request_fail(request, ERROR_BAD_REQUEST, "%s", buf_string(&why));
		buf_free(&why);
	} else if (session) {
		opening_join(session, request);
	} else if (!stored && !json_bool(request_field(request, "create"), true)) {
		request_fail(request, ERROR_NO_SESSION, "there is no session \"%s\"", name ?: "");
	} else {
		if (stored)
			session_options_fill_in(request, stored);
		opening_start(request);
	}
}

static void
look_up(const struct session *session, const struct request *request,
        struct forked_job_result *result)
{
	path_lookup_run(&session->options, request->frame, result);
}

static bool
on_looked_up(struct session *session, struct request *request, struct forked_job_result *result)
{
	struct path_lookup lookup;
	struct buf why = {0}, difference = {0};
	enum error_code code = path_lookup_read(result, &lookup, &why);

	/* A path that is not there cannot be the session's. */
	if (code == ERROR_NOT_FOUND)
		fail(&difference, "%s", buf_string(&why));
	if (code == ERROR_NOT_FOUND ||
	    (!code && !path_lookup_agrees(&lookup, &session->options, &difference)))
		request_fail(request, code = ERROR_EXISTS, "the session \"%s\" exists, and %s",
		             session->name, buf_string(&difference));
	else if (code)
		request_fail(request, code, "%s", buf_string(&why));
	else
		request->workspace = xstrdup(path_lookup_first(&lookup.workspace));
	path_lookup_free(&lookup);
	buf_free(&difference);
	buf_free(&why);
	return !code;
}

/* Joining needs no lookup if the workspace is spelled as the session has it. */
static bool
check(struct session *session, struct request *request)
{
	static const struct slow_check lookup = {.work = look_up, .apply = on_looked_up};
	const char *wanted = request_string(request, "workspace");
	const char *actual = session->options.launch.workspace;

	if (request->created || ((!wanted || !actual || strcmp(wanted, actual) == 0) &&
	                         !json_first(request_field(request, "read")) &&
	                         !json_first(request_field(request, "write"))))
		return true;
	session_check_in_job(session, request, &lookup);
	return false;
}

static void
respond(struct remote_session *remote, struct request *request, const struct json *response)
{
	struct session *session = &remote->base;
	enum error_code code = reply_code(response);

	if (!code) {
		sharing_raise_taint(session, response);
		session->established = true;
		session->epoch = translation_of_count(json_get(response, "epoch"),
		                                      remote->epoch_base, session->epoch);
		attachments_note(session, request->connection);
	}
	translation_respond(remote, request, response);
	if (code && (!session->established || code == ERROR_NO_SESSION))
		remote_end(remote, ERROR_NO_SESSION, reply_message(response), NULL);
}

static bool
needs_store(const struct request *request)
{
	return request_flag(request, "durable") ||
	       json_is_given(request_field(request, "documents"));
}

/* The queue answers an `open` in its turn: see local/open.h. */
static const struct local_handler local_handler = {.receive = NULL};

static const struct remote_handler remote_handler = {.respond = respond,
                                                     .needs_store = needs_store,
                                                     .newer_field = "undo_steps",
                                                     .older_behaviour =
                                                         "which keeps 8 steps of undo"};

REQUEST_TYPE(open, .roles = ROLE_CLIENT,
             .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED | REQUEST_OPENS, .handle = handle,
             .check = check, .local = &local_handler, .remote = &remote_handler);
