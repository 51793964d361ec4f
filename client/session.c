#include "client/session.h"

#include <string.h>

#include "client/connect.h"
#include "client/console.h"
#include "client/new_session.h"
#include "client/publish.h"
#include "client/response.h"
#include "client/signals.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

static enum protection
protection_of(const struct options *options)
{
	if (options->flags[FLAG_NO_PROTECT])
		return PROTECTION_OFF;
	return options->flags[FLAG_PROTECT] || options->flags[FLAG_UNDO_STEPS] ? PROTECTION_ON
	                                                                       : PROTECTION_DEFAULT;
}

static struct json *
join_or_create(struct session *session, const struct open_request *flags,
               const struct session_defaults *defaults)
{
	struct connection *connection = &session->connection;
	struct json *response = NULL;

	open_request_copy(&session->asked, flags);
	if (flags->name) {
		response = open_request_ask(flags, connection, false);
		if (!has_error_code(response, ERROR_NO_SESSION))
			return response;
	}
	json_free(response);
	session->asked.kernel = flags->kernel ?: defaults->preferred ?: defaults->kernel;
	session->asked.cwd = xstrdup(defaults->cwd);
	if (!flags->shell && defaults->prefers_ipython &&
	    connection_has_feature(connection, "ipython"))
		session->asked.shell = SHELL_IPYTHON_IF_INSTALLED;
	response = new_session_ask(&session->asked, connection, defaults->starts_here);
	/* Another client created the session meanwhile, with other defaults. */
	if (flags->name && has_error_code(response, ERROR_EXISTS)) {
		json_free(response);
		response = open_request_ask(flags, connection, false);
	}
	return response;
}

static bool
is_live(struct session *session)
{
	session_begin(session, "runs");
	struct json *response = connection_ask(&session->connection);
	bool ok = json_bool(json_get(response, "ok"), false);

	json_free(response);
	return ok;
}

/* Checks the flags that the supervisor does not hold an existing session to. */
static bool
check_agreement(const struct json *opened, const struct options *options,
                const struct session_defaults *defaults)
{
	const char *name = text_of(opened, "session"), *language = defaults->kernel;

	if (language && !options->flags[FLAG_KERNEL] &&
	    !json_equals(json_get(opened, "language"), language))
		return complain("the session %s runs %s, not %s", name, text_of(opened, "language"),
		                language);
	if (options->flags[FLAG_DURABLE] && !json_bool(json_get(opened, "durable"), false))
		return complain(
		    "the session %s exists, and is not durable; to make it so, losing its "
		    "variables, first run: cellar close --keep %s",
		    name, name);
	if (options->flags[FLAG_ENV] && !defaults->passes_env &&
	    json_equals(json_get(opened, "origin"), "live"))
		return complain(
		    "the session %s exists, and keeps the environment that it has; leave "
		    "out --env, or first run: cellar close %s",
		    name, name);
	return true;
}

static bool
has_demands(struct open_request request, const struct session_defaults *defaults)
{
	if (defaults->passes_env)
		request.env = (struct strlist){0};
	return open_request_has_demands(&request);
}

static bool
open_as_asked(struct session *session, struct open_request *request,
              const struct session_defaults *defaults)
{
	struct connection *connection = &session->connection;

	if ((defaults->feature &&
	     !open_request_needs(connection, defaults->feature, defaults->command)) ||
	    !open_request_fit(request, connection))
		return false;
	if (defaults->skips_open && !has_demands(*request, defaults) && is_live(session)) {
		strlist_add_all(&session->asked.env, &request->env);
		return true;
	}
	session->opened = join_or_create(session, request, defaults);
	return connection_succeeded(connection, session->opened) &&
	       check_agreement(session->opened, connection->options, defaults);
}

bool
session_open(struct session *session, const struct options *options,
             const struct session_defaults *defaults)
{
	const char *timeout = options->flags[FLAG_TIMEOUT];
	struct open_request request;

	*session = (struct session){.name = options->flags[FLAG_SESSION],
	                            .timeout = -1,
	                            .protection = protection_of(options)};
	if (timeout || defaults->has_no_time_limits)
		session->timeout = timeout ? strtod(timeout, NULL) : 0;

	bool reached = open_request_read(&request, options, defaults->kernel) &&
	               connect_for_opening(&session->connection, options, request.interpreter);

	session->connection.options = options;
	if (defaults->takes_jupyter_names)
		request.kernel = languages_kernel_for(request.kernel);
	request.has_no_time_limits = defaults->has_no_time_limits;
	bool ok = reached && open_as_asked(session, &request, defaults);

	open_request_free(&request);
	if (ok) {
		session->name = session->name ?: text_of(session->opened, "session");
		session->generation = json_integer(json_get(session->opened, "generation"), 0);
		if (json_equals(json_get(session->opened, "origin"), "checkpoint"))
			notify("the session %s is resumed from a checkpoint, without its variables",
			       session->name);
		response_warn(session->opened);
		if (defaults->is_server)
			publish_what_is_possible(&session->connection, session->name, options);
		else
			ok = publish_all(&session->connection, session->name, options);
	}
	if (ok)
		signals_catch_stops();
	else if (reached)
		session_leave(session);
	return ok;
}

bool
session_is_busy(const struct json *runs)
{
	JSON_FOREACH (row, json_get(runs, "runs"))
		if (json_equals(json_get(row, "state"), "running") &&
		    !json_bool(json_get(row, "background"), false) && !json_get(row, "command"))
			return true;
	return false;
}

bool
session_learn_unless_busy(struct session *session)
{
	if (session->opened)
		return true;
	session_begin(session, "runs");

	struct json *runs = connection_ask(&session->connection);

	if (json_bool(json_get(runs, "ok"), false) && !session_is_busy(runs))
		session->opened = open_request_ask(&(struct open_request){.name = session->name},
		                                   &session->connection, false);
	json_free(runs);
	return json_bool(json_get(session->opened, "ok"), false);
}

void
session_leave(struct session *session)
{
	connection_close(&session->connection);
	open_request_free(&session->asked);
	json_free(session->opened);
}

struct buf *
session_begin(struct session *session, const char *type)
{
	struct buf *request = connection_begin(&session->connection, type);

	json_put_string(request, "session", session->name);
	return request;
}
