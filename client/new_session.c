#include "client/new_session.h"

#include <string.h>
#include <unistd.h>

#include "client/console.h"
#include "client/environment.h"
#include "client/host_path.h"
#include "client/interpreter.h"
#include "client/languages.h"
#include "client/remedy.h"
#include "common/alloc.h"
#include "common/path.h"

/* What cells have of the working directory. */
enum place {
	PLACE_AS_ASKED,
	PLACE_WORKSPACE,
	PLACE_CWD,
	PLACE_READ_ONLY, /* the last of `read`, and `cwd` */
	PLACE_TOO_BROAD,
	PLACE_TOO_BROAD_TO_SHOW,
	PLACE_TOO_NEW,
	PLACE_NOT_ON_BACKEND,
};

/* A conda environment has variables of its own, and may have an R. */
static void
follow_conda(struct open_request *request, const char *python)
{
	char *folder = path_parent(python), *prefix = path_parent(folder);
	char *records = path_absolute(prefix, "conda-meta"), *r = path_absolute(folder, "Rscript");

	if (strcmp(prefix, getenv("CONDA_PREFIX") ?: "") == 0)
		environment_of_conda(prefix, &request->env);
	if (strcmp(request->kernel ?: "", "r") == 0 && access(records, F_OK) == 0)
		replace_string(&request->interpreter, path_find_program(r));
	free(r);
	free(records);
	free(prefix);
	free(folder);
}

/* A configured kernel has its own interpreter, perhaps on another machine. */
static void
choose_python(struct open_request *request, const struct connection *connection)
{
	const char *kernel = request->kernel ?: DEFAULT_KERNEL;
	bool is_python = strcmp(kernel, DEFAULT_KERNEL) == 0;
	char **python = is_python ? &request->interpreter : &request->python;
	bool is_given = request->interpreter || request->python;

	if (!language_named(kernel) || !(is_python || connection_has_feature(connection, "python")))
		return;
	if (!is_given)
		*python = interpreter_activated();
	if (*python)
		follow_conda(request, *python);
	/* A private supervisor inherits PATH, and so may find the environment by itself. */
	if (!is_given && is_python && request->interpreter && connection->child) {
		char *first = path_find_program("python3");

		if (first && strcmp(first, request->interpreter) == 0)
			replace_string(&request->interpreter, NULL);
		free(first);
	}
}

static bool
holds(const char *folder, const char *path)
{
	char *real = path_resolve_existing(folder);
	bool is_within = path_is_within(path, real);

	free(real);
	return is_within;
}

static bool
is_given_to_cells(const struct open_request *request, const char *path)
{
	bool found = request->workspace && holds(request->workspace, path);

	for (size_t i = 0; !found && i < request->read.count; i++)
		found = holds(request->read.items[i], path);
	for (size_t i = 0; !found && i < request->write.count; i++)
		found = holds(request->write.items[i], path);
	return found;
}

static enum place
choose_place(struct open_request *request, const struct connection *connection, const char *here)
{
	if (!request->workspace && !host_path_is_too_broad(here)) {
		request->workspace = xstrdup(here);
		return PLACE_WORKSPACE;
	}
	if (!request->workspace && !request->trusted)
		return PLACE_TOO_BROAD;

	bool is_visible = request->trusted || is_given_to_cells(request, here);

	if (request->workspace && holds(request->workspace, here) &&
	    holds(here, request->workspace))
		return PLACE_AS_ASKED;
	if (!is_visible && host_path_is_too_broad(here))
		return PLACE_TOO_BROAD_TO_SHOW;
	if (!connection_has_feature(connection, "cwd"))
		return PLACE_TOO_NEW;
	request->cwd = xstrdup(here);
	if (is_visible)
		return PLACE_CWD;
	strlist_add(&request->read, here);
	return PLACE_READ_ONLY;
}

/* Takes back what choose_place() chose, if a backend has refused that. */
static bool
give_up_place(struct open_request *request, enum place place, const struct json *response)
{
	const char *cause = text_of(json_get(response, "error"), "message");

	if (!has_error_code(response, ERROR_UNSUPPORTED))
		return false;
	if (place == PLACE_WORKSPACE && strstr(cause, "cannot access host workspace path")) {
		replace_string(&request->workspace, NULL);
		request->repository = false;
		return true;
	}
	if (!request->cwd || !strstr(cause, "backend"))
		return false;
	replace_string(&request->cwd, NULL);
	if (place == PLACE_READ_ONLY)
		replace_string(&request->read.items[--request->read.count], NULL);
	return true;
}

/* Takes back a field that was refused, if the user did not ask for it. */
static bool
give_up_default(struct open_request *request, const struct json *response)
{
	if (request->shell != SHELL_UNSAID && request->shell != SHELL_IPYTHON &&
	    refuses_field(response, "\"ipython\""))
		request->shell = SHELL_UNSAID;
	else if (request->tracking == TRACKING_IF_POSSIBLE &&
	         refuses_field(response, "\"track_files\""))
		request->tracking = TRACKING_UNSAID;
	else
		return false;
	return true;
}

static void
explain_place(enum place place, const char *here, const struct json *opened)
{
	const char *workspace = text_of(opened, "workspace");

	switch (place) {
	case PLACE_TOO_BROAD:
		remedy_notify(
		    "workspace", "DIR",
		    "%s is too broad for a workspace, so cells work in a temporary one: they "
		    "do not see your files, and what they save will vanish with the session",
		    here);
		break;
	case PLACE_TOO_BROAD_TO_SHOW:
		notify(
		    "%s is too broad to show to cells, so they start in %s; move the notebook to "
		    "a folder of its own",
		    here, workspace);
		break;
	case PLACE_READ_ONLY:
		if (!json_equals(json_get(opened, "isolation"), "none"))
			remedy_notify(
			    "write", here,
			    "%s is outside the workspace, %s, so cells can read it but cannot "
			    "save files there",
			    here, workspace);
		break;
	case PLACE_TOO_NEW:
		notify("cells start in %s, since starting in %s" NEEDS_NEWER_SUPERVISOR, workspace,
		       here);
		break;
	case PLACE_NOT_ON_BACKEND:
		notify("the kernel's backend cannot see %s, so cells work in %s there", here,
		       workspace);
		break;
	default:
		break;
	}
}

struct json *
new_session_ask(struct open_request *request, struct connection *connection, bool starts_here)
{
	enum place place = PLACE_AS_ASKED;
	char *here = NULL;

	if (!request->workspace || starts_here) {
		if (!open_request_find_here(&here)) {
			free(here);
			return NULL;
		}
		place = choose_place(request, connection, here);
	}
	choose_python(request, connection);
	request->repository =
	    request->workspace && connection_has_feature(connection, "repository");

	struct json *response = open_request_ask(request, connection, true);

	if (give_up_place(request, place, response)) {
		json_free(response);
		response = open_request_ask(request, connection, true);
		place = PLACE_NOT_ON_BACKEND;
	}
	while (give_up_default(request, response)) {
		json_free(response);
		response = open_request_ask(request, connection, true);
	}
	if (json_equals(json_get(response, "origin"), "new"))
		explain_place(place, here, response);
	free(here);
	return response;
}
