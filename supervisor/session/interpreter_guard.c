#include "supervisor/session/interpreter_guard.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/path.h"
#include "protocol/requests.h"
#include "supervisor/session/registry.h"

static bool
lies_in_any(const char *path, const struct strlist *folders)
{
	for (size_t i = 0; i < folders->count; i++)
		if (path_is_within(path, folders->items[i]))
			return true;
	return false;
}

static bool
can_change(const struct launch *launch, const char *path)
{
	return launch->workspace && path_is_within(path, launch->workspace) &&
	       !lies_in_any(path, &launch->guarded) && !lies_in_any(path, &settings.read_only);
}

static const char *
find_changeable(const struct launch *launch, const struct strlist *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		if (can_change(launch, paths->items[i]))
			return paths->items[i];
	return NULL;
}

/* Nothing can be mounted on a path that is missing. */
static void
guard(struct launch *launch, const struct strlist *paths)
{
	struct stat status;

	for (size_t i = 0; i < paths->count; i++)
		if (can_change(launch, paths->items[i]) &&
		    (lstat(paths->items[i], &status) == 0 || errno != ENOENT))
			strlist_add(&launch->guarded, paths->items[i]);
}

static void
add_named(const struct json *fields, struct strlist *paths)
{
	JSON_FOREACH (program, json_get(fields, "interpreters"))
		interpreter_paths(json_string(program) ?: "", LANGUAGE_PYTHON, paths);
}

static void
add_configured(struct strlist *paths)
{
	for (size_t i = 0; i < settings.kernel_count; i++) {
		struct template_key template_key;

		if (backend_of(settings.kernels[i].name))
			continue;
		template_key_init(&template_key, &settings.kernels[i], NULL);
		interpreter_paths_of(&template_key, paths);
		template_key_free(&template_key);
	}
}

static enum error_code
guard_workspace(struct session_options *options, struct buf *why)
{
	struct launch *launch = &options->launch;
	const struct session *other;
	struct strlist paths = {0};

	strlist_add_all(&paths, &options->interpreter_paths);
	add_configured(&paths);
	interpreter_search_paths(launch->workspace, &paths);
	guard(launch, &paths);
	TAILQ_FOREACH (other, &sessions, entry)
		guard(launch, &other->options.interpreter_paths);

	const char *missing = find_changeable(launch, &paths);
	bool ok =
	    (!missing || fail(why,
	                      "%s is on an interpreter's import path, by a .pth file, and lies "
	                      "inside the workspace, but is not there; make it, or uninstall the "
	                      "package that names it",
	                      missing)) &&
	    (launch->guarded.count <= MAX_INTERPRETERS ||
	     fail(why, "the workspace has over %d paths that interpreters load code from",
	          MAX_INTERPRETERS));

	strlist_free(&paths);
	return ok ? ERROR_NONE : ERROR_SANDBOX_FAILED;
}

static enum error_code
check_others(const char *program, const struct strlist *paths, struct buf *why)
{
	const struct session *other;

	TAILQ_FOREACH (other, &sessions, entry) {
		const char *path = find_changeable(&other->options.launch, paths);

		if (!path)
			continue;
		buf_printf(why,
		           "%s starts outside the sandbox, and the cells of the session \"%s\" can "
		           "change %s; close that session, or make it anew with this interpreter "
		           "named (--python, or \"interpreters\")",
		           program, other->name, path);
		return ERROR_FORBIDDEN;
	}
	return ERROR_NONE;
}

enum error_code
interpreter_guard_plan(struct session_options *options, const struct json *fields, struct buf *why)
{
	const char *program = json_string(json_get(fields, "interpreter"));
	bool is_local = !backend_of(options->kernel);
	enum error_code code = ERROR_NONE;

	if (settings.sandbox == SANDBOX_OFF)
		return ERROR_NONE;
	if (is_local && options->chooses_code)
		interpreter_paths_of(&options->template_key, &options->interpreter_paths);
	else if (is_local && program) /* An adopted session has no template key here. */
		interpreter_paths(program, LANGUAGE_PYTHON, &options->interpreter_paths);
	/* A durable supervisor's supervisor has checked, and knows more sessions. */
	if (program && !settings.is_durable)
		code = check_others(program, &options->interpreter_paths, why);
	add_named(fields, &options->interpreter_paths);

	struct buf unused = {0};
	enum error_code own =
	    options->launch.workspace ? guard_workspace(options, code ? &unused : why) : ERROR_NONE;

	buf_free(&unused);
	return code ?: own;
}

bool
interpreter_guard_check_join(const struct session *session, const struct json *fields,
                             struct buf *why)
{
	struct strlist paths = {0};

	if (settings.sandbox != SANDBOX_OFF)
		add_named(fields, &paths);
	const char *path = find_changeable(&session->options.launch, &paths);
	bool ok = !path || fail(why,
	                        "the session \"%s\" exists, and its cells can change %s, which an "
	                        "interpreter loads outside the sandbox; close it first",
	                        session->name, path);

	strlist_free(&paths);
	return ok;
}
