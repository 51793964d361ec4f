#include "client/session.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "client/connect.h"
#include "client/console.h"
#include "client/interpreter.h"
#include "client/languages.h"
#include "client/response.h"
#include "client/signals.h"
#include "common/alloc.h"
#include "common/path.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

/* The fields of an `open`. A NULL field is left out. */
struct opening {
	const char *name, *kernel, *network, *documents, *undo_steps;
	char *interpreter, *workspace;
	char *python; /* the user's Python, if not this kernel's: cells must not change it */
	const struct strlist *pythons; /* more Pythons to protect, or NULL */
	bool has_no_time_limits, durable;
};

static bool
check_text(const char *path)
{
	return utf8_valid_prefix(path, strlen(path)) == strlen(path) ||
	       complain("%s: the name is not UTF-8, which the protocol needs", path);
}

static bool
find_workspace(const char *path, char **workspace)
{
	struct stat status;

	if (!(*workspace = realpath(path, NULL)) || stat(*workspace, &status) < 0)
		return complain("cannot use \"%s\" as the workspace: %m", path);
	if (!S_ISDIR(status.st_mode))
		return complain("cannot use \"%s\" as the workspace: it is not a directory", path);
	return check_text(*workspace);
}

static bool
find_interpreter(const char *word, const char *kernel, struct opening *opening)
{
	bool is_for_others =
	    kernel && language_named(kernel) && strcmp(kernel, DEFAULT_KERNEL) != 0;
	char **interpreter = is_for_others ? &opening->python : &opening->interpreter;

	if (!(*interpreter = interpreter_find(word)))
		return complain("--python %s: there is no such program or environment", word);
	return check_text(*interpreter);
}

/* Reads the flags, which an existing session must agree with too. */
static bool
read_flags(const struct options *options, const struct session_defaults *defaults,
           struct opening *opening)
{
	const char *python = options->flags[FLAG_PYTHON], *folder = options->flags[FLAG_WORKSPACE];
	const char *kernel = options->flags[FLAG_KERNEL];

	*opening = (struct opening){.name = options->flags[FLAG_SESSION],
	                            .kernel = kernel,
	                            .network = options->flags[FLAG_NETWORK],
	                            .documents = options->flags[FLAG_DOCUMENTS],
	                            .undo_steps = options->flags[FLAG_UNDO_STEPS],
	                            .durable = options->flags[FLAG_DURABLE],
	                            .pythons = defaults->pythons,
	                            .has_no_time_limits = defaults->has_no_time_limits};
	return (!opening->documents || check_text(opening->documents)) &&
	       (!folder || find_workspace(folder, &opening->workspace)) &&
	       (!python || find_interpreter(python, kernel ? kernel : defaults->kernel, opening));
}

static void
free_flags(struct opening *flags)
{
	free(flags->interpreter);
	free(flags->workspace);
	free(flags->python);
}

bool
session_check_flags(const struct options *options)
{
	struct opening flags;
	bool ok = read_flags(options, &(struct session_defaults){0}, &flags);

	free_flags(&flags);
	return ok;
}

static void
put_given(struct buf *request, const char *key, const char *value)
{
	if (value)
		json_put_string(request, key, value);
}

static struct json *
ask_naming(struct connection *connection, const struct opening *opening, bool create,
           const struct strlist *pythons)
{
	struct buf *request = connection_begin(connection, "open");

	put_given(request, "session", opening->name);
	put_given(request, "kernel", opening->kernel);
	put_given(request, "interpreter", opening->interpreter);
	put_given(request, "workspace", opening->workspace);
	put_given(request, "network", opening->network);
	if (pythons->count > 0) {
		json_open(request, "interpreters", '[');
		for (size_t i = 0; i < pythons->count; i++)
			json_put_string(request, NULL, pythons->items[i]);
		json_close(request, ']');
	}
	if (opening->documents) {
		json_open(request, "documents", '{');
		json_put_string(request, "filter", opening->documents);
		json_close(request, '}');
	}
	if (opening->undo_steps)
		json_put_integer(request, "undo_steps", strtol(opening->undo_steps, NULL, 10));
	if (!create)
		json_put_bool(request, "create", false);
	if (opening->durable)
		json_put_bool(request, "durable", true);
	if (opening->has_no_time_limits)
		json_put_integer(request, "idle_timeout", 0);
	return connection_ask(connection);
}

static struct json *
ask_to_open(struct connection *connection, const struct opening *opening, bool create)
{
	struct strlist pythons = {0};

	if (opening->python)
		strlist_add(&pythons, opening->python);
	if (opening->pythons)
		strlist_add_all(&pythons, opening->pythons);
	struct json *response = ask_naming(connection, opening, create, &pythons);

	/* A supervisor from before an upgrade may still be running. */
	if (pythons.count > 0 && has_error_code(response, ERROR_BAD_REQUEST) &&
	    strstr(text_of(json_get(response, "error"), "message"), "no field \"interpreters\"")) {
		notify("the running supervisor is an older one, which lets cells change %s if that "
		       "is in their workspace; stop it with `cellar shutdown`",
		       pythons.items[0]);
		if (!opening->workspace || !path_is_within(pythons.items[0], opening->workspace)) {
			json_free(response);
			response = ask_naming(connection, opening, create, &(struct strlist){0});
		}
	}
	if (has_error_code(response, ERROR_BAD_REQUEST) &&
	    strstr(text_of(json_get(response, "error"), "message"), "no field \"undo_steps\""))
		notify("--undo-steps needs a newer supervisor than the one that runs; stop that "
		       "with `cellar shutdown`");
	strlist_free(&pythons);
	return response;
}

/* Cells may write anywhere in a workspace, so these folders are never chosen by default. */
static bool
is_too_broad(const char *folder)
{
	const char *home = path_user_home();
	char real_home[PATH_MAX];

	return strcmp(folder, "/") == 0 ||
	       (home && realpath(home, real_home) && strcmp(folder, real_home) == 0);
}

static bool
is_workspace_inaccessible(const struct json *response)
{
	return has_error_code(response, ERROR_UNSUPPORTED) &&
	       strstr(text_of(json_get(response, "error"), "message"),
	              "cannot access host workspace path");
}

/* Fills in what the flags left out. `here` is the current directory, if no workspace is named. */
static struct json *
create(struct connection *connection, const struct opening *flags, const char *kernel, char *here)
{
	struct opening opening = *flags;
	char *activated = NULL;

	if (!opening.kernel)
		opening.kernel = kernel;
	if (!opening.interpreter && !opening.python)
		activated = interpreter_activated();
	/* A private supervisor inherits PATH, and so finds the environment by itself. */
	if (activated && !connection->child &&
	    (!opening.kernel || strcmp(opening.kernel, DEFAULT_KERNEL) == 0))
		opening.interpreter = activated;
	else if (activated)
		opening.python = activated;
	if (here && !is_too_broad(here))
		opening.workspace = here;

	struct json *response = ask_to_open(connection, &opening, true);
	if (here && is_workspace_inaccessible(response)) {
		json_free(response);
		opening.workspace = NULL;
		response = ask_to_open(connection, &opening, true);
		if (json_equals(json_get(response, "origin"), "new"))
			notify("the kernel's backend cannot see %s, so cells work in a temporary "
			       "workspace there",
			       here);
	} else if (!opening.workspace && json_equals(json_get(response, "origin"), "new")) {
		notify("%s is too broad for a workspace, so cells work in a temporary one; "
		       "to choose, give --workspace",
		       here);
	}
	free(activated);
	return response;
}

static bool
join_or_create(struct session *session, const struct opening *flags, const char *kernel)
{
	struct connection *connection = &session->connection;
	char *here = NULL;

	if (flags->name) {
		session->opened = ask_to_open(connection, flags, false);
		if (!has_error_code(session->opened, ERROR_NO_SESSION))
			return connection_succeeded(connection, session->opened);
	}
	if (!flags->workspace && !find_workspace(".", &here)) {
		free(here);
		return false;
	}
	json_free(session->opened);
	session->opened = create(connection, flags, kernel, here);
	free(here);
	/* Another client created the session meanwhile, with other defaults. */
	if (has_error_code(session->opened, ERROR_EXISTS)) {
		json_free(session->opened);
		session->opened = ask_to_open(connection, flags, false);
	}
	return connection_succeeded(connection, session->opened);
}

static bool
asks_for_nothing(const struct opening *flags)
{
	return !flags->kernel && !flags->interpreter && !flags->python && !flags->workspace &&
	       !flags->network && !flags->documents && !flags->durable && !flags->undo_steps;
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

static bool
check_language(const struct session *session, const char *wanted)
{
	const char *language = text_of(session->opened, "language");

	return !wanted || strcmp(language, wanted) == 0 ||
	       complain("the session %s runs %s, not %s", text_of(session->opened, "session"),
	                language, wanted);
}

static bool
check_durability(const struct session *session)
{
	return json_bool(json_get(session->opened, "durable"), false) ||
	       complain("the session %s exists, and is not durable; to make it so, losing its "
	                "variables, first run: cellar close --keep %s",
	                session->name, session->name);
}

bool
session_open(struct session *session, const struct options *options,
             const struct session_defaults *defaults)
{
	const char *timeout = options->flags[FLAG_TIMEOUT];
	struct opening flags;

	*session = (struct session){.name = options->flags[FLAG_SESSION], .timeout = -1};
	if (options->flags[FLAG_NO_PROTECT])
		session->protection = PROTECTION_OFF;
	else if (options->flags[FLAG_PROTECT] || options->flags[FLAG_UNDO_STEPS])
		session->protection = PROTECTION_ON;
	if (timeout || defaults->has_no_time_limits)
		session->timeout = timeout ? strtod(timeout, NULL) : 0;

	bool reached = read_flags(options, defaults, &flags) &&
	               connect_for_opening(&session->connection, options, flags.interpreter);
	session->connection.options = options;
	bool ok = reached &&
	          ((defaults->skips_open && asks_for_nothing(&flags) && is_live(session)) ||
	           join_or_create(session, &flags, defaults->preferred ?: defaults->kernel)) &&
	          (flags.kernel || check_language(session, defaults->kernel)) &&
	          (!flags.durable || check_durability(session));

	free_flags(&flags);
	if (ok) {
		session->name = session->name ?: text_of(session->opened, "session");
		session->generation = json_integer(json_get(session->opened, "generation"), 0);
		if (json_equals(json_get(session->opened, "origin"), "checkpoint"))
			notify("the session %s is resumed from a checkpoint, without its variables",
			       session->name);
		response_warn(session->opened);
		signals_catch_stops();
	} else if (reached) {
		session_leave(session);
	}
	return ok;
}

void
session_leave(struct session *session)
{
	connection_close(&session->connection);
	json_free(session->opened);
}

struct buf *
session_begin(struct session *session, const char *type)
{
	struct buf *request = connection_begin(&session->connection, type);

	json_put_string(request, "session", session->name);
	return request;
}
