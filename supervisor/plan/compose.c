#include "supervisor/plan/compose.h"

#include <errno.h>
#include <string.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/path.h"
#include "common/user_home.h"
#include "supervisor/plan/environment.h"
#include "supervisor/plan/exposure.h"
#include "supervisor/plan/git_identity.h"
#include "supervisor/plan/gpu.h"
#include "supervisor/plan/interpreter.h"
#include "supervisor/plan/network.h"
#include "supervisor/plan/python.h"
#include "supervisor/plan/repository.h"
#include "supervisor/plan/secrets.h"
#include "supervisor/plan/stamps.h"
#include "supervisor/plan/template_plan.h"
#include "supervisor/plan/toolchains.h"
#include "supervisor/sandbox/confinement.h"

#define MAX_VIEW_ENTRIES 16384

static bool
record_writable(struct planner *planner, struct buf *why)
{
	if (planner->launch->workspace)
		strlist_add(&planner->writable, planner->launch->workspace);
	strlist_add_all(&planner->writable, &planner->access->write);
	for (size_t i = 0; i < planner->writable.count; i++) {
		const char *path = planner->writable.items[i];

		if (!exposure_record(path, why))
			return false;
		strlist_adopt(&planner->plan->git_folders, ends_with(path, "/.git")
		                                               ? xstrdup(path)
		                                               : path_absolute(path, ".git"));
	}
	/* Another session's workspace may come to hold this interpreter. */
	if (exposure_folder())
		stamps_add_contents(&planner->plan->stamps, exposure_folder());
	return true;
}

/* A cell could point a link on the way elsewhere, or remove it, for the next session. */
static void
add_fixed(struct planner *planner, enum view_kind kind, const struct strlist *paths)
{
	for (size_t i = 0; i < paths->count; i++) {
		struct route route;
		bool exists = planner_follow(planner, paths->items[i], &route);

		if (exists && kind == VIEW_READ_ONLY && route.planted &&
		    !planner_is_named(planner, route.path)) {
			planner_show(planner, paths->items[i]);
		} else if (exists) {
			for (size_t link = 0; link < route.links.count; link += 2)
				view_add(&planner->plan->view, VIEW_GUARDED,
				         route.links.items[link], NULL);
			if (kind == VIEW_READ_ONLY)
				planner_add_links(planner, &route);
			view_add(&planner->plan->view, kind, route.path, NULL);
		}
		route_free(&route);
	}
}

static void
add_system(struct planner *planner)
{
	for (const char *const *path = system_paths; *path; path++) {
		struct route route;

		if (route_follow(*path, &route) && route.path[1])
			planner_add(planner, VIEW_SHOWN, &route);
		route_free(&route);
	}
}

/* These paths were canonical when they were granted. One that no longer is must not be followed. */
static enum error_code
add_named(struct planner *planner, enum view_kind kind, const struct strlist *paths,
          struct buf *why)
{
	for (size_t i = 0; i < paths->count; i++) {
		const char *path = paths->items[i];
		struct route route;
		bool exists = planner_follow(planner, path, &route);
		bool is_same =
		    route.links.count == 0 &&
		    (exists || (route.error == ENOENT && planner_is_copied(planner, path)));

		if (!is_same)
			fail(why, "cannot use %s: %s", path,
			     exists ? "a link has taken its place" : strerror(route.error));
		route_free(&route);
		if (!is_same)
			return ERROR_NOT_FOUND;
		view_add(&planner->plan->view, kind, path, NULL);
		strlist_add(&planner->projects, path);
	}
	return ERROR_NONE;
}

static void
add_aliases(struct planner *planner)
{
	const struct strlist *aliases = &planner->access->aliases;

	for (size_t i = 0; i < aliases->count; i++) {
		struct route route;

		if (planner_follow(planner, aliases->items[i], &route) &&
		    planner_is_named(planner, route.path))
			planner_add_links(planner, &route);
		route_free(&route);
	}
}

/* A session of another kernel may come to share this sandbox. */
static void
show_other_kernels(struct planner *planner, const struct template_key *own)
{
	size_t guards = planner->plan->guards.count;
	bool is_direct = planner->plan->is_direct;
	struct buf unused = {0};

	planner->skips_stamps = true;
	for (size_t i = 0; i < settings.kernel_count; i++) {
		struct template_key key;

		template_key_init(&key, &settings.kernels[i], NULL);
		if (!settings.kernels[i].backend && strcmp(key.interpreter, own->interpreter) != 0)
			(void)interpreter_show(planner, &key, &unused);
		template_key_free(&key);
	}
	planner->skips_stamps = false;
	planner->plan->is_direct = is_direct;
	/* Their troubles are not this session's. */
	while (planner->plan->guards.count > guards)
		replace_string(&planner->plan->guards.items[--planner->plan->guards.count], NULL);
	buf_free(&unused);
}

static enum error_code
show_project(struct planner *planner, const struct template_key *key, struct buf *why)
{
	const struct access *access = planner->access;
	bool is_direct = planner->plan->is_direct;
	enum error_code code = add_named(planner, VIEW_WRITABLE, &planner->writable, why)
	                           ?: add_named(planner, VIEW_READ_ONLY, &access->read, why);

	if (!code && access->python)
		code = interpreter_show_program(planner, access->python, LANGUAGE_PYTHON, why);
	planner->plan->is_direct = is_direct;
	if (!code && planner->launch->gpu)
		code = gpu_show(planner, why);
	if (code)
		return code;
	add_aliases(planner);
	toolchains_show(planner);
	show_other_kernels(planner, key);
	return ERROR_NONE;
}

/* Nothing can be mounted on a missing folder, and a cell could make it. */
static bool
make_own_folders(const struct planner *planner, const struct strlist *folders, struct buf *why)
{
	bool ok = true;

	for (size_t i = 0; ok && i < folders->count; i++) {
		struct route route;

		if (!route_follow(folders->items[i], &route) &&
		    planner_is_writable(planner, route.path))
			ok = file_make_folders(route.path, 0700) || errno == EROFS ||
			     fail(why, "cannot make %s, to hide it from cells: %m", route.path);
		route_free(&route);
	}
	return ok;
}

static enum error_code
hide(struct planner *planner, struct buf *why)
{
	const struct policy *policy = confinement_policy();
	enum error_code code = !make_own_folders(planner, &policy->own, why) ? ERROR_SANDBOX_FAILED
	                       : settings.hide_secrets ? secrets_hide(planner, why)
	                                               : ERROR_NONE;

	/* They matter only inside a host folder, and every other session pays for no stamp. */
	planner->skips_stamps = planner->projects.count == 0 && settings.read_only.count == 0;
	add_fixed(planner, VIEW_GUARDED, &policy->guarded);
	add_fixed(planner, VIEW_HIDDEN, &policy->hidden);
	planner->skips_stamps = false;
	return code;
}

static bool
is_exception(const struct view_entry *entry)
{
	return entry->within && entry->within->kind == VIEW_WRITABLE &&
	       entry->kind != VIEW_WRITABLE;
}

/* Landlock's rights reach all that lies below them: see worker/builder/ruleset.h. */
static enum error_code
check_for_landlock(struct planner *planner, struct buf *why)
{
	const struct view *view = &planner->plan->view;
	const struct view_entry *end = view->entries + view->count, *warned = NULL;

	for (const struct view_entry *entry = view->entries; entry < end; entry++) {
		if (!is_exception(entry) || !view_hides(entry))
			continue;
		fail(why, "%s lies inside %s, where Landlock cannot hide it; ", entry->path,
		     entry->within->path);
		if (strlist_contains(&planner->secrets, entry->path))
			fail(why, "let cells have it with --write %s, set hide_secrets = false, ",
			     entry->path);
		fail(why, "move it, or make the namespaces sandbox work" SEE_RUNBOOK("no-sandbox"));
		return ERROR_UNSUPPORTED;
	}
	for (const struct view_entry *entry = view->entries; entry < end; entry++) {
		if (!is_exception(entry) || entry->within == warned)
			continue;
		warned = entry->within;
		planner_warn(
		    planner, NULL, NULL,
		    "Landlock has to keep %s read-only, so cells cannot add or remove files "
		    "in the folders that lead to it, from %s down" SEE_RUNBOOK("no-sandbox"),
		    entry->path, warned->path);
	}
	return ERROR_NONE;
}

static enum error_code
check_view(struct planner *planner, struct buf *why)
{
	if (planner->plan->view.count > MAX_VIEW_ENTRIES) {
		fail(why, "the sandbox would need over %d mounts", MAX_VIEW_ENTRIES);
		return ERROR_LIMIT;
	}
	return planner->launch->isolation == ISOLATION_LANDLOCK ? check_for_landlock(planner, why)
	                                                        : ERROR_NONE;
}

static void
activate_python(struct planner *planner, const struct template_key *key)
{
	bool is_python = key->language == LANGUAGE_PYTHON;
	const char *program = is_python ? key->interpreter : planner->access->python;

	if (program && program[0] == '/')
		python_activate(planner, program, !is_python);
}

/* The interpreter comes first, so that a template which serves any workspace sees only that. */
static enum error_code
plan_interpreter(struct planner *planner, const struct template_key *key, struct template_plan *own,
                 struct buf *why)
{
	enum error_code code;

	add_system(planner);
	planner->skips_stamps = settings.read_only.count == 0;
	add_fixed(planner, VIEW_READ_ONLY, &confinement_policy()->shown);
	planner->skips_stamps = planner->saw_exposed = planner->needs_workspace = false;
	buf_clear(&planner->inputs);
	if ((code = interpreter_show(planner, key, why)))
		return code;
	template_plan_begin(planner, key, own);
	return ERROR_NONE;
}

/* An isolated fork has a copy of its workspace, and must change nothing else that is the host's. */
static void
isolate(struct planner *planner)
{
	const char *workspace = planner->launch->workspace;
	struct view *view = &planner->plan->view;

	for (struct view_entry *entry = view->entries; entry < view->entries + view->count; entry++)
		if (entry->kind == VIEW_WRITABLE &&
		    !(workspace && path_is_within(entry->path, workspace)))
			entry->kind = VIEW_READ_ONLY;
	strlist_free(&planner->plan->git_folders);
}

static enum error_code
plan_confined(struct planner *planner, const struct template_key *key, struct template_plan *own,
              struct buf *why)
{
	struct view *view = &planner->plan->view;
	enum error_code code;

	if (!record_writable(planner, why))
		return ERROR_STORAGE_FAILED;
	if (planner->launch->workspace && (code = repository_show(planner, why)))
		return code;
	own->first_entry = view->count;
	if ((code = plan_interpreter(planner, key, own, why)) ||
	    (code = show_project(planner, key, why)))
		return code;
	network_prepare(planner);
	if ((code = hide(planner, why)))
		return code;
	if (planner->writable.count > 0)
		git_identity_give(planner);
	template_plan_choose_view(planner, own);
	if (planner->launch->is_isolated)
		isolate(planner);
	view_simplify(view);
	if (planner->launch->isolation == ISOLATION_NAMESPACES)
		plan_stamp_mounts(planner->plan, &planner->plan->mount_stamps);
	exposure_settle();
	return check_view(planner, why);
}

/* Nothing is shown or hidden, but a change to the interpreter must still replace the template. */
static void
plan_unconfined(struct planner *planner, const struct template_key *key, struct template_plan *own)
{
	struct plan *plan = planner->plan;
	struct buf unused = {0};

	if (planner->launch->workspace)
		strlist_add(&planner->writable, planner->launch->workspace);
	(void)interpreter_show(planner, key, &unused);
	template_plan_begin(planner, key, own);
	plan->is_direct = plan->is_exposed = false;
	strlist_free(&plan->guards);
	view_free(&plan->view);
	network_prepare(planner);
	buf_free(&unused);
}

enum error_code
compose_plan(const struct plan_request *request, struct plan *plan, struct buf *why)
{
	const struct template_key *key = request->key;
	struct planner planner = {request->launch, request->access, plan,
	                          .home = realpath(user_home() ?: "", NULL)};
	const struct strlist *hidden = &confinement_policy()->hidden;
	struct template_plan own = {0};
	enum error_code code = ERROR_NONE;

	if (planner.home && !planner.home[1])
		replace_string(&planner.home, NULL);
	for (size_t i = 0; i < hidden->count; i++)
		strlist_adopt(&planner.hidden, path_resolve_existing(hidden->items[i]));
	template_key_command(key, &plan->argv);
	environment_for_template(&key->env, request->access, &plan->env);
	if (request->access->path)
		strlist_set_variable(&plan->variables, "PATH", request->access->path);
	if (request->launch->gpu)
		gpu_pass_variables(&planner);
	if (request->launch->isolation != ISOLATION_NONE)
		code = plan_confined(&planner, key, &own, why);
	else if (!request->launch->gpu || !(code = gpu_show(&planner, why)))
		plan_unconfined(&planner, key, &own);
	if (code)
		return code;
	activate_python(&planner, key);
	template_plan_finish(&planner, key, &own);
	return ERROR_NONE;
}
