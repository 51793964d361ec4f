#include "supervisor/session/interpreter_guard.h"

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
guard(struct launch *launch, const struct strlist *paths, const struct path_lookup *lookup)
{
	for (size_t i = 0; i < paths->count; i++)
		if (can_change(launch, paths->items[i]) &&
		    !strlist_contains(&lookup->lists[PATHS_MISSING], paths->items[i]))
			strlist_add(&launch->guarded, paths->items[i]);
}

static enum error_code
guard_workspace(struct session_options *options, const struct path_lookup *lookup, struct buf *why)
{
	struct launch *launch = &options->launch;
	const struct session *other;
	struct strlist paths = {0};

	strlist_add_all(&paths, &options->interpreter_paths);
	strlist_add_all(&paths, &lookup->lists[PATHS_CONFIGURED]);
	guard(launch, &paths, lookup);
	TAILQ_FOREACH (other, &sessions, entry)
		guard(launch, &other->options.interpreter_paths, lookup);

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
check_others(const struct session *session, const char *program, const struct strlist *paths,
             struct buf *why)
{
	const struct session *other;

	TAILQ_FOREACH (other, &sessions, entry) {
		const char *path = find_changeable(&other->options.launch, paths);

		if (!path || other == session)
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
interpreter_guard_plan(struct session *session, const struct json *fields,
                       const struct path_lookup *lookup, struct buf *why)
{
	const char *program = json_string(json_get(fields, "interpreter"));
	struct session_options *options = &session->options;
	enum error_code code = ERROR_NONE;

	if (settings.sandbox == SANDBOX_OFF)
		return ERROR_NONE;
	/* For a durable session, the main supervisor has checked, and knows more sessions. */
	if (program && !settings.is_durable)
		code = check_others(session, program, &lookup->lists[PATHS_OWN], why);
	strlist_add_all(&options->interpreter_paths, &lookup->lists[PATHS_OWN]);
	strlist_add_all(&options->interpreter_paths, &lookup->lists[PATHS_NAMED]);

	struct buf unused = {0};
	enum error_code own = options->launch.workspace
	                          ? guard_workspace(options, lookup, code ? &unused : why)
	                          : ERROR_NONE;

	buf_free(&unused);
	return code ?: own;
}

bool
interpreter_guard_check_join(const struct session *session, const struct path_lookup *lookup,
                             struct buf *why)
{
	const char *path = find_changeable(&session->options.launch, &lookup->lists[PATHS_NAMED]);

	return !path || settings.sandbox == SANDBOX_OFF ||
	       fail(why,
	            "the session \"%s\" exists, and its cells can change %s, which an "
	            "interpreter loads outside the sandbox; close it first",
	            session->name, path);
}
