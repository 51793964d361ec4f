#include "supervisor/session/options.h"

#include <inttypes.h>
#include <string.h>

#include "common/alloc.h"
#include "common/spelling.h"
#include "protocol/json_write.h"
#include "protocol/undo_cell.h"
#include "protocol/variables.h"
#include "supervisor/plan/environment.h"
#include "supervisor/sandbox/confinement.h"
#include "supervisor/session/path_lookup.h"

static enum error_code
find_kernel(const char *name, const struct kernel_settings **kernel, struct buf *why)
{
	struct spelling spelling = {.word = name};

	if ((*kernel = settings_find_kernel(&settings, name)))
		return ERROR_NONE;
	for (size_t i = 0; i < settings.kernel_count; i++)
		spelling_offer(&spelling, settings.kernels[i].name);
	buf_printf(why, "there is no kernel \"%s\"", name);
	spelling_suggest(&spelling, why);
	return ERROR_NO_KERNEL;
}

/* Not `env` or `inherit`, which may hold secrets, nor `trusted`, which must be asked for each time.
 */
static const char *const given_fields[] = {
    "kernel",    "interpreter", "timeout", "idle_timeout", "max_output",
    "truncate",  "memory_mb",   "protect", "durable",      "host_functions",
    "documents", "undo_steps",  "ipython", "track_files",
};

/* These are stored as the session has them, since a lookup or a shared sandbox may have set them.
 */
static const char *const settled_fields[] = {
    "workspace", "cwd", "read", "write", "python", "gpu", "repository", "hide_nested_env",
};

/* A request that names one kind of network replaces a stored network of the other kind. */
static const char *const host_network_fields[] = {"network"};
static const char *const proxy_fields[] = {"allow_hosts", "secrets"};

void
session_options_describe(struct session_options *options, const struct json *fields)
{
	const struct launch *launch = &options->launch;
	const struct access *access = &options->access;
	struct buf text = {0};

	json_open(&text, NULL, '{');
	for (size_t i = 0; i < COUNT_OF(given_fields); i++)
		if (json_is_given(json_get(fields, given_fields[i])))
			json_put_member(&text, json_get(fields, given_fields[i]));
	json_put_any_string(&text, "workspace", launch_host_workspace(launch));
	json_put_any_string(&text, "cwd",
	                    launch->is_isolated && launch->workspace ? NULL : launch->cwd);
	/* The network that comes with `trusted` is not stored, as that is not. */
	bool has_network = launch->network && (launch->isolation != ISOLATION_NONE ||
	                                       json_equals(json_get(fields, "network"), "host"));

	json_put_any_string(&text, "network", has_network ? "host" : NULL);
	if (launch->hosts.count > 0)
		network_put(&text, &options->network);
	json_put_any_strings(&text, "read", &access->read);
	if (!launch->is_isolated)
		json_put_any_strings(&text, "write", &access->write);
	json_put_any_string(&text, "python", access->python);
	json_put_if_true(&text, "gpu", launch->gpu);
	json_put_if_true(&text, "repository", access->repository);
	json_put_if_true(&text, "hide_nested_env", access->hides_nested_env);
	json_put_any_string(&text, "taint",
	                    options->taint == TAINT_PUBLIC ? NULL : taint_names[options->taint]);
	json_put_if_true(&text, "untrusted", options->untrusted);
	json_close(&text, '}');
	replace_string(&options->stored, buf_take(&text));
}

static struct json *
parse(const char *text)
{
	return json_try(text, strlen(text));
}

void
session_options_isolate(struct session_options *options)
{
	struct json *fields = parse(options->stored);

	launch_isolate(&options->launch);
	session_options_describe(options, fields);
	json_free(fields);
}

void
session_options_make_managed(struct session_options *options)
{
	struct json *fields = parse(options->stored);

	if (options->launch.workspace)
		replace_string(&options->launch.cwd, NULL);
	replace_string(&options->launch.workspace, NULL);
	options->launch.is_isolated = false;
	options->launch.overlays = 0;
	session_options_describe(options, fields);
	json_free(fields);
}

static enum taint
taint_of(const struct json *fields)
{
	return taint_named(json_string(json_get(fields, "taint")));
}

static bool
is_untrusted(const struct json *fields)
{
	return json_bool(json_get(fields, "untrusted"), false);
}

bool
session_options_raise_taint(struct session_options *options, const struct json *seen)
{
	if (taint_of(seen) <= options->taint && is_untrusted(seen) <= options->untrusted)
		return false;
	struct json *fields = parse(options->stored);

	if (is_untrusted(seen) > options->untrusted)
		strlist_free(&options->network.approved);
	options->taint = MAX(options->taint, taint_of(seen));
	options->untrusted |= is_untrusted(seen);
	session_options_describe(options, fields);
	json_free(fields);
	return true;
}

static void
put_defaults(const struct request *request, const struct json *defaults, const char *const *keys,
             size_t count, struct buf *out)
{
	for (size_t i = 0; i < count; i++)
		if (!json_is_given(request_field(request, keys[i])) && json_get(defaults, keys[i]))
			json_put_member(out, json_get(defaults, keys[i]));
}

void
session_options_fill_in(struct request *request, const char *stored)
{
	struct json *defaults = parse(stored);
	struct buf text = {0};

	json_open(&text, NULL, '{');
	JSON_FOREACH (member, request->frame)
		if (json_is_given(member) && strcmp(json_key(member), "taint") != 0 &&
		    strcmp(json_key(member), "untrusted") != 0)
			json_put_member(&text, member);
	json_put_string(&text, "taint",
	                taint_names[MAX(taint_of(defaults), taint_of(request->frame))]);
	json_put_bool(&text, "untrusted", is_untrusted(defaults) || is_untrusted(request->frame));
	put_defaults(request, defaults, given_fields, COUNT_OF(given_fields), &text);
	put_defaults(request, defaults, settled_fields, COUNT_OF(settled_fields), &text);
	if (!network_is_named(request->frame))
		put_defaults(request, defaults, host_network_fields, COUNT_OF(host_network_fields),
		             &text);
	if (!json_equals(request_field(request, "network"), "host") &&
	    !request_flag(request, "trusted"))
		put_defaults(request, defaults, proxy_fields, COUNT_OF(proxy_fields), &text);
	json_close(&text, '}');
	json_free(request->frame);
	request->frame = parse(buf_string(&text));
	json_free(defaults);
	buf_free(&text);
}

static void
read_access(const struct json *fields, struct access *access)
{
	const struct json *inherit = json_get(fields, "inherit");

	*access = (struct access){
	    .python = xstrdup(json_string(json_get(fields, "python"))),
	    .path = xstrdup(json_string(json_get(json_get(fields, "env"), "PATH"))),
	    .has_inherit = json_is_given(inherit),
	    .repository = json_bool(json_get(fields, "repository"), false),
	    .hides_nested_env = json_bool(json_get(fields, "hide_nested_env"), false),
	};
	JSON_FOREACH (path, json_get(fields, "read"))
		strlist_add(&access->read, json_string(path) ?: "");
	JSON_FOREACH (path, json_get(fields, "write"))
		strlist_add(&access->write, json_string(path) ?: "");
	JSON_FOREACH (value, inherit)
		if (variable_use(json_key(value)) != VARIABLE_WITHHELD)
			strlist_set_variable(&access->inherit, json_key(value),
			                     json_string(value) ?: "");
	strlist_sort(&access->inherit);
}

/* Fails only for the hosts and secrets, and sets up all the options even then. */
static bool
read_fields(const struct json *fields, struct session_options *options, struct buf *why)
{
	*options = (struct session_options){
	    .kernel = xstrdup(json_string(json_get(fields, "kernel")) ?: DEFAULT_KERNEL),
	    .launch.network = json_equals(json_get(fields, "network"), "host"),
	    .launch.workspace = xstrdup(json_string(json_get(fields, "workspace"))),
	    .launch.cwd = xstrdup(json_string(json_get(fields, "cwd"))),
	    .launch.gpu = json_bool(json_get(fields, "gpu"), false),
	    .memory_mb = json_integer(json_get(fields, "memory_mb"), settings.memory_mb),
	    .processes = settings.processes,
	    .timeout = json_number(json_get(fields, "timeout"), settings.timeout),
	    .idle_timeout = json_number(json_get(fields, "idle_timeout"), 0),
	    .idle_timeout_given = json_is_given(json_get(fields, "idle_timeout")),
	    .max_output = json_integer(json_get(fields, "max_output"), settings.max_output),
	    .truncation =
	        json_equals(json_get(fields, "truncate"), "end") ? TRUNCATE_END : TRUNCATE_MIDDLE,
	    .protect = json_bool(json_get(fields, "protect"),
	                         json_is_given(json_get(fields, "undo_steps"))),
	    .undo_steps = json_integer(json_get(fields, "undo_steps"), DEFAULT_UNDO_STEPS),
	    .tracks_files = json_bool(json_get(fields, "track_files"), false),
	    .taint = taint_of(fields),
	    .untrusted = is_untrusted(fields),
	};
	documents_read(json_get(fields, "documents"), &options->documents, &options->launch);
	read_access(fields, &options->access);
	options->access.documents = xstrdup(options->documents.filter);
	JSON_FOREACH (name, json_get(fields, "host_functions"))
		strlist_add(&options->host_functions, json_string(name) ?: "");

	bool ok = network_read(fields, &options->network, &options->launch.hosts, why);

	session_options_describe(options, fields);
	return ok;
}

void
session_options_read_plain(const struct json *fields, struct session_options *options)
{
	struct buf unused = {0};

	(void)read_fields(fields, options, &unused);
	buf_free(&unused);
}

static enum error_code
choose_shell(const struct json *ipython, struct template_key *key, struct buf *why)
{
	bool is_required = json_bool(ipython, false);

	if (key->language == LANGUAGE_PYTHON) {
		key->ipython = is_required                    ? IPYTHON_REQUIRED
		               : json_equals(ipython, "auto") ? IPYTHON_IF_INSTALLED
		                                              : IPYTHON_OFF;
	} else if (is_required) {
		buf_printf(why, "a kernel of %s has no IPython; leave out \"ipython\" (--ipython)",
		           key->language->display_name);
		return ERROR_NO_KERNEL;
	}
	return ERROR_NONE;
}

enum error_code
session_options_read(const struct request *request, struct session_options *options,
                     struct buf *why)
{
	const char *interpreter = request_string(request, "interpreter");
	static const char *const path_fields[] = {"interpreter", "python", "workspace", "cwd"};
	const struct kernel_settings *kernel;
	enum error_code code;

	if (!read_fields(request->frame, options, why))
		return ERROR_BAD_REQUEST;
	replace_string(&options->launch.workspace, NULL);
	if (settings.memory_mb && options->memory_mb > (uint64_t)settings.memory_mb) {
		buf_printf(why, "\"memory_mb\" may be at most the supervisor's, which is %" PRId64,
		           settings.memory_mb);
		return ERROR_BAD_REQUEST;
	}
	if (options->max_output > (size_t)settings.max_output) {
		buf_printf(why, "\"max_output\" may be at most the supervisor's, which is %" PRId64,
		           settings.max_output);
		return ERROR_BAD_REQUEST;
	}
	for (size_t i = 0; i < COUNT_OF(path_fields); i++) {
		const char *path = request_string(request, path_fields[i]);

		if (path && path[0] != '/') {
			buf_printf(why, "\"%s\" must be an absolute path, not %s", path_fields[i],
			           path);
			return ERROR_BAD_REQUEST;
		}
	}
	if ((code = find_kernel(options->kernel, &kernel, why)))
		return code;
	template_key_init(&options->template_key, kernel, interpreter);
	options->has_default_interpreter = !interpreter && !kernel->interpreter;
	options->chooses_code = interpreter && !template_key_is_configured(&options->template_key);
	environment_divide(request_field(request, "env"), &options->template_key.env,
	                   &options->env);
	options->is_configured = !options->chooses_code && options->template_key.env.count == 0;
	options->chooses_code |= environment_loads_code(&options->template_key.env);
	environment_add_list("CELLAR_HOST_FUNCTIONS", &options->host_functions, &options->env);
	return choose_shell(request_field(request, "ipython"), &options->template_key, why);
}

static bool
check_paths(const struct strlist *paths, const char *role, struct buf *why)
{
	for (size_t i = 0; i < paths->count; i++)
		if (!confinement_check_path(paths->items[i], role, why))
			return false;
	return true;
}

static void
replace_list(struct strlist *list, const struct strlist *items)
{
	strlist_free(list);
	strlist_add_all(list, items);
}

enum error_code
session_options_add_placeholders(struct session_options *options, struct buf *why)
{
	struct strlist inherited = {0};

	if (options->network.secret_count > 0)
		environment_for_template(&options->template_key.env, &options->access, &inherited);

	bool ok = network_add_placeholders(&options->network, &options->env, &inherited, why);

	strlist_free(&inherited);
	return ok ? ERROR_NONE : ERROR_BAD_REQUEST;
}

enum error_code
session_options_plan(struct session_options *options, const struct json *fields,
                     const struct path_lookup *lookup, struct buf *why)
{
	struct launch *launch = &options->launch;
	bool is_trusted = json_bool(json_get(fields, "trusted"), false);

	if (backend_of(options->kernel) &&
	    (is_trusted || lookup->read.count + lookup->write.count > 0)) {
		fail(why, "on a backend there is no \"read\", \"write\" or \"trusted\"");
		return ERROR_UNSUPPORTED;
	}
	if (backend_of(options->kernel) && launch->hosts.count > 0)
		return network_check(launch, true, why);
	launch->workspace = xstrdup(path_lookup_first(&lookup->workspace));
	replace_list(&options->access.read, &lookup->read);
	replace_list(&options->access.write, &lookup->write);
	replace_list(&options->access.aliases, &lookup->aliases);
	session_options_describe(options, fields);

	enum error_code code =
	    confinement_plan(launch, (int64_t)options->memory_mb, is_trusted, why);

	/* With no sandbox, nothing keeps cells from the network. */
	launch->network |= is_trusted;
	if (!code && launch->isolation != ISOLATION_NONE &&
	    !(check_paths(&lookup->workspace, "workspace", why) &&
	      check_paths(&lookup->read, "path", why) && check_paths(&lookup->write, "path", why)))
		code = ERROR_FORBIDDEN;
	return code ?: network_check(launch, false, why) ?: session_options_add_placeholders(options, why) ?: documents_check(&options->documents, launch, why);
}

bool
session_field_agrees(const char *key, const char *wanted, const char *actual, struct buf *why)
{
	return !wanted || (actual && strcmp(wanted, actual) == 0) ||
	       fail(why, "its %s is %s, not %s", key,
	            actual
	                ?: strcmp(key, "workspace") == 0 ? "a managed one"
	                                                 : "not set",
	            wanted);
}

bool
session_flag_agrees(const struct json *fields, const char *key, bool actual, struct buf *why)
{
	return json_bool(json_get(fields, key), actual) == actual ||
	       fail(why, "was opened %s \"%s\"", actual ? "with" : "without", key);
}

bool
session_options_agree(const struct session_options *options, const struct json *fields,
                      const char *workspace, struct buf *why)
{
	const struct launch *launch = &options->launch;
	bool is_confined = launch->isolation != ISOLATION_NONE;

	return session_field_agrees("workspace",
	                            workspace ?: json_string(json_get(fields, "workspace")),
	                            launch->workspace, why) &&
	       session_field_agrees("network", json_string(json_get(fields, "network")),
	                            launch->network ? "host" : "none", why) &&
	       session_flag_agrees(fields, "gpu", launch->gpu, why) &&
	       (settings.sandbox == SANDBOX_OFF ||
	        session_flag_agrees(fields, "trusted", !is_confined, why)) &&
	       (options->access.hides_nested_env ||
	        session_flag_agrees(fields, "hide_nested_env", false, why)) &&
	       documents_agree(json_get(fields, "documents"), &options->documents, launch, why);
}

void
session_options_copy(struct session_options *copy, const struct session_options *options)
{
	*copy = *options;
	copy->kernel = xstrdup(options->kernel);
	copy->stored = xstrdup(options->stored);
	copy->documents.filter = xstrdup(options->documents.filter);
	template_key_copy(&copy->template_key, &options->template_key);
	launch_copy(&copy->launch, &options->launch);
	access_copy(&copy->access, &options->access);
	network_copy(&copy->network, &options->network);
	copy->env = copy->host_functions = (struct strlist){0};
	strlist_add_all(&copy->host_functions, &options->host_functions);
	strlist_add_all(&copy->env, &options->env);
}

void
session_options_free(struct session_options *options)
{
	free(options->kernel);
	free(options->stored);
	free(options->documents.filter);
	template_key_free(&options->template_key);
	launch_free(&options->launch);
	strlist_free(&options->env);
	access_free(&options->access);
	network_free(&options->network);
	strlist_free(&options->host_functions);
}

const struct backend_settings *
backend_of(const char *kernel)
{
	const struct kernel_settings *found = settings_find_kernel(&settings, kernel);
	const struct backend_settings *backend =
	    found && found->backend ? settings_find_backend(&settings, found->backend) : NULL;

	return backend && strcmp(backend->type, LOCAL_BACKEND) != 0 ? backend : NULL;
}
