#include "client/open_request.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/console.h"
#include "client/environment.h"
#include "client/host_path.h"
#include "client/interpreter.h"
#include "client/languages.h"
#include "client/secrets.h"
#include "common/alloc.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

static bool
check_text(const char *path)
{
	return utf8_is_valid(path) ||
	       complain("%s: the name is not UTF-8, which the protocol needs", path);
}

bool
open_request_find_here(char **folder)
{
	if (!(*folder = getcwd(NULL, 0)))
		return complain("cannot use \".\" as the workspace: %m");
	return check_text(*folder);
}

static bool
find_workspace(const char *path, char **workspace)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return complain("cannot use \"%s\" as the workspace: %m", path);
	if (!S_ISDIR(status.st_mode))
		return complain("cannot use \"%s\" as the workspace: it is not a directory", path);
	return check_text(*workspace = host_path_absolute(path));
}

static bool
find_paths(const struct options *options, enum flag flag, struct strlist *paths)
{
	const struct strlist *given = &options->repeated[flag];

	for (size_t i = 0; i < given->count; i++) {
		if (access(given->items[i], F_OK) < 0)
			return complain("%s %s: %m; make it first, or leave the flag out",
			                options_name(flag), given->items[i]);
		strlist_adopt(paths, host_path_absolute(given->items[i]));
		if (!check_text(paths->items[i]))
			return false;
	}
	return true;
}

static bool
find_python(const char *word, const char *kernel, struct open_request *request)
{
	bool is_for_others =
	    kernel && language_named(kernel) && strcmp(kernel, DEFAULT_KERNEL) != 0;
	char **path = is_for_others ? &request->python : &request->interpreter;

	if (!(*path = interpreter_find(word)))
		return complain("--python %s: there is no such program or environment", word);
	return check_text(*path);
}

static bool
read_paths(struct open_request *request, const struct options *options, const char *kernel)
{
	const char *python = options->flags[FLAG_PYTHON], *folder = options->flags[FLAG_WORKSPACE];

	return (!folder || find_workspace(folder, &request->workspace)) &&
	       find_paths(options, FLAG_READ, &request->read) &&
	       find_paths(options, FLAG_WRITE, &request->write) &&
	       (!python || find_python(python, kernel, request));
}

bool
open_request_read(struct open_request *request, const struct options *options, const char *kernel)
{
	*request = (struct open_request){.name = options->flags[FLAG_SESSION],
	                                 .kernel = options->flags[FLAG_KERNEL],
	                                 .network = options->flags[FLAG_NETWORK],
	                                 .documents = options->flags[FLAG_DOCUMENTS],
	                                 .undo_steps = options->flags[FLAG_UNDO_STEPS],
	                                 .durable = options->flags[FLAG_DURABLE],
	                                 .publishes = options->flags[FLAG_PUBLISH],
	                                 .gpu = options->flags[FLAG_GPU],
	                                 .trusted = options->flags[FLAG_TRUSTED]};
	if (options->flags[FLAG_IPYTHON] || options->flags[FLAG_NO_IPYTHON])
		request->shell = options->flags[FLAG_IPYTHON] ? SHELL_IPYTHON : SHELL_BUILT_IN;
	if (options->flags[FLAG_TRACK_FILES])
		request->tracking = TRACKING_REQUIRED;
	/* Otherwise the files would be kept for an undo that is not possible. */
	request->protects = request->tracking && !options->flags[FLAG_NO_PROTECT];
	strlist_add_all(&request->allow_hosts, &options->repeated[FLAG_ALLOW_HOST]);
	strlist_add_all(&request->secrets, &options->repeated[FLAG_SECRET]);
	return (!request->documents || check_text(request->documents)) &&
	       secrets_check_values(&request->secrets) &&
	       read_paths(request, options, request->kernel ?: kernel) &&
	       environment_chosen(options, &request->env);
}

void
open_request_copy(struct open_request *copy, const struct open_request *request)
{
	*copy = *request;
	copy->interpreter = xstrdup(request->interpreter);
	copy->workspace = xstrdup(request->workspace);
	copy->cwd = xstrdup(request->cwd);
	copy->python = xstrdup(request->python);
	copy->read = copy->write = copy->env = copy->allow_hosts = copy->secrets =
	    (struct strlist){0};
	strlist_add_all(&copy->read, &request->read);
	strlist_add_all(&copy->write, &request->write);
	strlist_add_all(&copy->env, &request->env);
	strlist_add_all(&copy->allow_hosts, &request->allow_hosts);
	strlist_add_all(&copy->secrets, &request->secrets);
}

void
open_request_free(struct open_request *request)
{
	free(request->interpreter);
	free(request->workspace);
	free(request->cwd);
	free(request->python);
	strlist_free(&request->read);
	strlist_free(&request->write);
	strlist_free(&request->env);
	strlist_free(&request->allow_hosts);
	strlist_free(&request->secrets);
}

bool
open_request_check_paths(const struct options *options)
{
	struct open_request request = {0};
	bool ok = read_paths(&request, options, NULL);

	open_request_free(&request);
	return ok;
}

bool
open_request_needs(const struct connection *connection, const char *feature, const char *what)
{
	return connection_has_feature(connection, feature) ||
	       complain("%s" NEEDS_NEWER_SUPERVISOR, what);
}

bool
open_request_fit(struct open_request *request, const struct connection *connection)
{
	const struct {
		const char *feature;
		enum flag flag;
		bool is_used;
	} needs[] = {
	    {"read", FLAG_READ, request->read.count > 0},
	    {"write", FLAG_WRITE, request->write.count > 0},
	    {"allow_hosts", FLAG_ALLOW_HOST, request->allow_hosts.count > 0},
	    {"secrets", FLAG_SECRET, request->secrets.count > 0},
	    {"forward", FLAG_PUBLISH, request->publishes},
	    {"gpu", FLAG_GPU, request->gpu},
	    {"trusted", FLAG_TRUSTED, request->trusted},
	    {"ipython", FLAG_IPYTHON, request->shell == SHELL_IPYTHON},
	    {"undo_steps", FLAG_UNDO_STEPS, request->undo_steps},
	    {"track_files", FLAG_TRACK_FILES, request->tracking == TRACKING_REQUIRED},
	};

	for (size_t i = 0; i < COUNT_OF(needs); i++)
		if (needs[i].is_used &&
		    !open_request_needs(connection, needs[i].feature, options_name(needs[i].flag)))
			return false;
	if (!connection_has_feature(connection, "track_files"))
		request->tracking = TRACKING_UNSAID;
	if (request->python && !connection_has_feature(connection, "python")) {
		notify("--python for a kernel of another language" NEEDS_NEWER_SUPERVISOR);
		replace_string(&request->python, NULL);
	}
	if (request->hide_nested_env && !connection_has_feature(connection, "hide_nested_env")) {
		notify("hiding the .env files in subfolders" NEEDS_NEWER_SUPERVISOR);
		request->hide_nested_env = false;
	}
	return true;
}

bool
open_request_has_demands(const struct open_request *request)
{
	return request->kernel || request->interpreter || request->python || request->workspace ||
	       request->network || request->documents || request->durable || request->undo_steps ||
	       request->gpu || request->trusted || request->shell || request->tracking ||
	       request->read.count > 0 || request->write.count > 0 || request->env.count > 0 ||
	       request->allow_hosts.count > 0 || request->secrets.count > 0;
}

static void
put_inherited(struct buf *out)
{
	struct strlist variables = {0};

	environment_inherited(&variables);
	environment_put(out, "inherit", &variables);
	strlist_free(&variables);
}

struct json *
open_request_ask(const struct open_request *request, struct connection *connection, bool create)
{
	struct buf *out = connection_begin(connection, "open");

	json_put_any_string(out, "session", request->name);
	json_put_any_string(out, "kernel", request->kernel);
	json_put_any_string(out, "share", request->share);
	json_put_any_string(out, "interpreter", request->interpreter);
	json_put_any_string(out, "python", request->python);
	json_put_any_string(out, "workspace", request->workspace);
	json_put_any_string(out, "cwd", request->cwd);
	json_put_any_string(out, "network", request->network);
	json_put_any_strings(out, "read", &request->read);
	json_put_any_strings(out, "write", &request->write);
	json_put_any_strings(out, "allow_hosts", &request->allow_hosts);
	secrets_put(out, &request->secrets);
	json_put_if_true(out, "durable", request->durable);
	json_put_if_true(out, "gpu", request->gpu);
	json_put_if_true(out, "trusted", request->trusted);
	json_put_if_true(out, "repository", request->repository);
	json_put_if_true(out, "hide_nested_env", request->hide_nested_env);
	json_put_if_true(out, "track_files", request->tracking);
	json_put_if_true(out, "protect", request->protects);
	if (request->shell == SHELL_IPYTHON_IF_INSTALLED)
		json_put_string(out, "ipython", "auto");
	else if (request->shell && connection_has_feature(connection, "ipython"))
		json_put_bool(out, "ipython", request->shell == SHELL_IPYTHON);
	if (request->env.count > 0)
		environment_put(out, "env", &request->env);
	if (connection_has_feature(connection, "inherit"))
		put_inherited(out);
	if (request->documents) {
		json_open(out, "documents", '{');
		json_put_string(out, "filter", request->documents);
		json_close(out, '}');
	}
	if (request->undo_steps)
		json_put_integer(out, "undo_steps", strtol(request->undo_steps, NULL, 10));
	if (request->has_no_time_limits)
		json_put_integer(out, "idle_timeout", 0);
	if (!create)
		json_put_bool(out, "create", false);
	return connection_ask(connection);
}
