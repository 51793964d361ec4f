#include "supervisor/remote/outcome.h"

#include <string.h>

#include "common/alloc.h"
#include "supervisor/base/counts.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/local/closing.h"
#include "supervisor/remote/expiry.h"
#include "supervisor/remote/translation.h"
#include "supervisor/session/attachments.h"
#include "supervisor/session/options.h"

static void
note_fields(struct relay *relay, const struct request *request, const struct json *response)
{
	struct session *session = relay->session;
	enum error_code code = reply_code(response);

	if (request->type != REQUEST_FORK && request->type != REQUEST_ATTACH)
		session->generation = translation_of_count(
		    json_get(response, "generation"), relay->generation_base, session->generation);
	relay->rss_kb =
	    json_integer(json_get(json_get(response, "usage"), "peak_rss_kb"), relay->rss_kb);
	if (request->type == REQUEST_EXECUTE) {
		counts.cells++;
		counts.timeouts += code == ERROR_TIMEOUT;
		counts.crashes += code == ERROR_KERNEL_DIED;
	}
}

/* The request was checked here, so a remote supervisor that finds it bad does not know its newer
 * field. */
static void
respond(const struct relay *relay, struct request *request, const struct json *response)
{
	static const struct {
		const char *field, *consequence;
	} newer[REQUEST_TYPES] = {
	    [REQUEST_OPEN] = {"undo_steps", "which keeps 8 steps of undo"},
	    [REQUEST_INTERRUPT] = {"kill", "whose interrupts always kill"},
	    [REQUEST_UNDO] = {"steps", "which undoes one cell at a time"},
	};
	const char *field = newer[request->type].field;

	/* An `open` can be bad there alone, as for its workspace. */
	if (field && reply_code(response) == ERROR_BAD_REQUEST && request_field(request, field) &&
	    (request->type != REQUEST_OPEN || strstr(reply_message(response), field)))
		request_fail(request, ERROR_UNSUPPORTED,
		             "this session is in an older version of Cellar, %s; leave out \"%s\"",
		             newer[request->type].consequence, field);
	else
		translation_respond(relay, request, response);
}

static void
on_opened(struct relay *relay, struct request *request, const struct json *response)
{
	struct session *session = relay->session;
	enum error_code code = reply_code(response);

	if (!code) {
		opening_raise_taint(&session->options, response);
		session->established = true;
		session->epoch = translation_of_count(json_get(response, "epoch"),
		                                      relay->epoch_base, session->epoch);
		attachments_note(session, request->connection);
	}
	respond(relay, request, response);
	if (code && (!session->established || code == ERROR_NO_SESSION))
		relay_end(session, ERROR_NO_SESSION, reply_message(response), NULL);
}

static void
on_closed(struct relay *relay, struct request *request, const struct json *response)
{
	struct session *session = relay->session;
	bool stays = request_flag(request, "keep") && reply_code(response);

	relay->is_closing = false;
	if (reply_code(response)) {
		translation_respond(relay, request, response);
		request = NULL;
	}
	if (stays)
		closing_release_latecomers(session);
	else
		relay_end(session, ERROR_ABORTED, CLOSED_MESSAGE, request);
}

static void
on_forked(struct relay *parent, struct request *request, const struct json *response)
{
	const char *name = request_string(request, "name");
	const char *remote_name = json_string(json_get(response, "session")) ?: "";
	struct connection *connection = request->connection;
	struct session_options options;

	if (reply_code(response)) {
		translation_respond(parent, request, response);
		return;
	}
	bool is_wanted = !connection->gone || name;

	session_options_copy(&options, &parent->session->options);
	if (request_string(request, "checkpoint"))
		opening_make_managed(&options);
	/* What a durable supervisor stores of it has to be found by its name here. */
	struct session *child = !name && parent->kind->shares_our_store
	                            ? session_create_unnamed(remote_name, &options)
	                            : session_create(name, &options);

	session_inherit(child, parent->session);
	relay_begin(child, parent->kind, parent->place, name || !is_wanted ? NULL : connection);
	replace_string(&child->relay->remote_name, xstrdup(remote_name));
	child->established = true;
	if (parent->kind->inherit)
		parent->kind->inherit(child->relay, parent);

	struct upstream *own =
	    name && parent->kind->connect_fork ? parent->kind->connect_fork(parent) : NULL;
	upstream_join(own ?: parent->user.upstream, &child->relay->user);
	attachments_note(child, connection);
	expiry_touch(child->relay);
	translation_respond(child->relay, request, response);
	if (!is_wanted)
		relay_forward(child, request_internal(REQUEST_CLOSE, child->name, NULL, false));
}

void
outcome_apply(struct relay *relay, struct request *request, const struct json *response)
{
	note_fields(relay, request, response);
	if (request->type == REQUEST_OPEN)
		on_opened(relay, request, response);
	else if (request->type == REQUEST_CLOSE)
		on_closed(relay, request, response);
	else if (request->type == REQUEST_FORK)
		on_forked(relay, request, response);
	else
		respond(relay, request, response);
}
