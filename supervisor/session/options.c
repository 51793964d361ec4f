#include "supervisor/session/options.h"

#include <inttypes.h>
#include <string.h>

#include "common/alloc.h"
#include "common/spelling.h"
#include "protocol/json_write.h"
#include "protocol/undo_cell.h"
#include "supervisor/kernel/environment.h"
#include "supervisor/sandbox/confinement.h"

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

/* Not `env`, which may hold secrets. */
static const char *const stored_fields[] = {
    "kernel",       "interpreter",    "workspace", "network",      "timeout",
    "idle_timeout", "max_output",     "truncate",  "memory_mb",    "protect",
    "durable",      "host_functions", "documents", "interpreters", "undo_steps",
};

static void
describe(const struct json *fields, struct session_options *options)
{
	struct buf text = {0};

	json_open(&text, NULL, '{');
	for (size_t i = 0; i < COUNT_OF(stored_fields); i++) {
		const char *key = stored_fields[i];

		if (strcmp(key, "workspace") != 0 && json_is_given(json_get(fields, key)))
			json_put_value(&text, key, json_get(fields, key));
	}
	if (options->launch.workspace)
		json_put_string(&text, "workspace", options->launch.workspace);
	if (options->taint != TAINT_PUBLIC)
		json_put_string(&text, "taint", taint_names[options->taint]);
	if (options->untrusted)
		json_put_bool(&text, "untrusted", true);
	json_close(&text, '}');
	replace_string(&options->stored, buf_take(&text));
}

static struct json *
parse(const char *text)
{
	return json_try(text, strlen(text));
}

void
session_options_make_managed(struct session_options *options)
{
	struct json *fields = parse(options->stored);

	replace_string(&options->launch.workspace, NULL);
	strlist_free(&options->launch.guarded);
	describe(fields, options);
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

void
session_options_raise_taint(struct session_options *options, const struct json *seen)
{
	if (taint_of(seen) <= options->taint && is_untrusted(seen) <= options->untrusted)
		return;
	struct json *fields = parse(options->stored);

	options->taint = MAX(options->taint, taint_of(seen));
	options->untrusted |= is_untrusted(seen);
	describe(fields, options);
	json_free(fields);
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
	for (size_t i = 0; i < COUNT_OF(stored_fields); i++)
		if (!json_is_given(request_field(request, stored_fields[i])) &&
		    json_get(defaults, stored_fields[i]))
			json_put_member(&text, json_get(defaults, stored_fields[i]));
	json_close(&text, '}');
	json_free(request->frame);
	request->frame = parse(buf_string(&text));
	json_free(defaults);
	buf_free(&text);
}

void
session_options_read_plain(const struct json *fields, struct session_options *options)
{
	*options = (struct session_options){
	    .kernel = xstrdup(json_string(json_get(fields, "kernel")) ?: DEFAULT_KERNEL),
	    .launch.network = json_equals(json_get(fields, "network"), "host"),
	    .launch.workspace = xstrdup(json_string(json_get(fields, "workspace"))),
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
	    .taint = taint_of(fields),
	    .untrusted = is_untrusted(fields),
	};
	documents_read(json_get(fields, "documents"), &options->documents, &options->launch);
	JSON_FOREACH (name, json_get(fields, "host_functions"))
		strlist_add(&options->host_functions, json_string(name) ?: "");
	describe(fields, options);
}

enum error_code
session_options_read(const struct request *request, struct session_options *options,
                     struct buf *why)
{
	const char *interpreter = request_string(request, "interpreter");
	const char *workspace = request_string(request, "workspace");
	const struct kernel_settings *kernel;
	enum error_code code;

	session_options_read_plain(request->frame, options);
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
	if (interpreter && interpreter[0] != '/') {
		buf_printf(why, "\"interpreter\" must be an absolute path, not %s", interpreter);
		return ERROR_BAD_REQUEST;
	}
	if ((code = find_kernel(options->kernel, &kernel, why)))
		return code;
	template_key_init(&options->template_key, kernel, interpreter);
	options->chooses_code = !template_key_is_configured(&options->template_key);
	environment_divide(request_field(request, "env"), &options->template_key.env,
	                   &options->env);
	options->chooses_code |= environment_loads_code(&options->template_key.env);
	environment_add_list("CELLAR_HOST_FUNCTIONS", &options->host_functions, &options->env);
	if (workspace && workspace[0] != '/') {
		buf_printf(why, "\"workspace\" must be an absolute path, not %s", workspace);
		return ERROR_BAD_REQUEST;
	}
	return ERROR_NONE;
}

enum error_code
session_options_plan(struct session_options *options, const struct json *fields,
                     const char *workspace, struct buf *why)
{
	options->launch.workspace = xstrdup(workspace);
	describe(fields, options);
	return confinement_plan(&options->launch, (int64_t)options->memory_mb, why)
	           ?: documents_check(&options->documents, &options->launch, why);
}

void
session_launch_copy(struct launch *copy, const struct launch *launch)
{
	*copy = *launch;
	copy->folder = copy->managed = NULL;
	copy->workspace = xstrdup(launch->workspace);
	copy->guarded = (struct strlist){0};
	strlist_add_all(&copy->guarded, &launch->guarded);
}

void
session_options_copy(struct session_options *copy, const struct session_options *options)
{
	*copy = *options;
	copy->kernel = xstrdup(options->kernel);
	copy->stored = xstrdup(options->stored);
	copy->documents.filter = xstrdup(options->documents.filter);
	template_key_copy(&copy->template_key, &options->template_key);
	session_launch_copy(&copy->launch, &options->launch);
	copy->env = copy->host_functions = (struct strlist){0};
	strlist_add_all(&copy->host_functions, &options->host_functions);
	strlist_add_all(&copy->env, &options->env);
	copy->interpreter_paths = (struct strlist){0};
	strlist_add_all(&copy->interpreter_paths, &options->interpreter_paths);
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
	strlist_free(&options->interpreter_paths);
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
