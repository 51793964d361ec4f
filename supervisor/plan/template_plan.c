#include "supervisor/plan/template_plan.h"

#include <stdint.h>
#include <string.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/places.h"
#include "supervisor/base/home.h"
#include "supervisor/plan/digest.h"
#include "supervisor/plan/stamps.h"
#include "supervisor/sandbox/filter.h"

/* Matplotlib's list of fonts takes seconds to build: see worker/python/cellar_worker/fonts.py. */
static void
show_font_cache(struct planner *planner)
{
	char **named = strlist_find_variable(&planner->plan->env, "XDG_CACHE_HOME");
	char *caches =
	    named ? xstrdup(strchr(*named, '=') + 1) : planner_user_folder(planner, NULL, ".cache");
	char *folder = caches && caches[0] == '/' ? path_absolute(caches, "matplotlib") : NULL;

	if (folder)
		planner_show(planner, folder);
	free(folder);
	free(caches);
}

void
template_plan_begin(struct planner *planner, const struct template_key *key,
                    struct template_plan *own)
{
	struct plan *plan = planner->plan;

	plan->is_exposed =
	    planner->saw_exposed || (planner->needs_workspace && planner->writable.count > 0);
	own->is_bound = plan->is_exposed || planner->needs_workspace;
	own->inputs = digest_of(planner->inputs.data, planner->inputs.len);
	/* Landlock's rules can only narrow, so a template would need every session's folders. */
	plan->is_direct |= plan->is_exposed && (planner->launch->isolation == ISOLATION_LANDLOCK ||
	                                        !filter_suits_templates(planner->launch));
	if (key->language->warm_script)
		show_font_cache(planner);
	own->end_entry = plan->view.count;
}

void
template_plan_choose_view(struct planner *planner, const struct template_plan *own)
{
	struct plan *plan = planner->plan;
	bool is_landlock = planner->launch->isolation == ISOLATION_LANDLOCK;

	for (size_t i = 0; i < plan->view.count; i++) {
		const struct view_entry *entry = &plan->view.entries[i];
		bool is_own = i >= own->first_entry && i < own->end_entry;

		if (is_landlock || is_own || own->is_bound || view_hides(entry))
			view_add(&plan->template_view,
			         entry->kind == VIEW_WRITABLE && !is_landlock ? VIEW_READ_ONLY
			                                                      : entry->kind,
			         entry->path, entry->source);
	}
	if (is_landlock) {
		stamps_add_name(&plan->stamps, home_scratch());
		view_add(&plan->template_view, VIEW_WRITABLE, "/.cellar/sessions", home_scratch());
	}
	view_simplify(&plan->template_view);
}

/* With `by_inode`, a folder that has been replaced counts as another. */
static void
describe_view(const struct view *view, bool by_inode, struct buf *out)
{
	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count;
	     entry++) {
		struct stat status = {0};

		if (by_inode && entry->kind != VIEW_LINK && lstat(entry->source, &status) < 0)
			status = (struct stat){0};
		buf_printf(out, "%d %ju %ju %s%c%s%c", entry->kind, (uintmax_t)status.st_dev,
		           (uintmax_t)status.st_ino, entry->path, '\0', entry->source, '\0');
	}
}

/* A warm-up runs the template's code, so only those who share that template may read its cache. */
static char *
name_cache(const struct plan *plan, const struct template_key *key)
{
	struct buf text = {0}, unused = {0};
	struct places places;
	char *name = NULL;

	if (places_find(settings.home, &places, &unused)) {
		buf_add(&text, key->interpreter, strlen(key->interpreter) + 1);
		if (plan->is_exposed)
			describe_view(&plan->template_view, false, &text);
		name = digest_of(text.data, text.len);
		replace_string(&name, xasprintf("%s/caches/%s", places.state, name));
		places_free(&places);
	}
	buf_free(&text);
	buf_free(&unused);
	return name;
}

static void
show_cache(struct planner *planner, const struct template_key *key)
{
	struct plan *plan = planner->plan;
	struct view *views[] = {&plan->view, &plan->template_view};
	struct route route = {0};

	plan->cache = name_cache(plan, key);
	if (plan->cache && planner_follow(planner, plan->cache, &route)) {
		for (size_t i = 0; i < COUNT_OF(views); i++) {
			view_add(views[i], VIEW_SHOWN, SANDBOX_CACHE, route.path);
			view_simplify(views[i]);
		}
		strlist_set_variable(&plan->env, CACHE_VARIABLE,
		                     planner->launch->isolation == ISOLATION_NAMESPACES
		                         ? SANDBOX_CACHE
		                         : route.path);
	}
	route_free(&route);
}

void
template_plan_finish(struct planner *planner, const struct template_key *key,
                     const struct template_plan *own)
{
	const struct launch *launch = planner->launch;
	struct plan *plan = planner->plan;
	struct buf id = {0};

	if (key->language->warm_script && launch->isolation != ISOLATION_NONE)
		show_cache(planner, key);
	/* See worker/python/cellar_worker/bytecode.py. */
	if (key->language->warm_script && plan->is_exposed)
		strlist_set_variable(&plan->env, "CELLAR_KEEP_BYTECODE", "1");
	if (own->is_bound && launch->workspace)
		plan->template_cwd = xstrdup(launch->cwd ?: launch->workspace);
	buf_printf(&id, "%d %d %d %s %s%c", launch->isolation, launch->network, launch->gpu,
	           own->inputs, plan->template_cwd ?: "", '\0');
	strlists_encode((struct strlist *[]){&plan->argv, &plan->env}, 2, &id);
	describe_view(&plan->template_view, true, &id);
	if (plan->is_exposed) {
		describe_view(&plan->view, false, &id);
		buf_printf(&id, "%d %s", launch->has_documents, planner->access->documents ?: "");
		/* Planted code could pass one session's data to another session's hosts. */
		buf_add_char(&id, '\0');
		strlist_pack(&launch->hosts, &id);
	}
	plan->template_id = digest_of(id.data, id.len);

	/* So that a plan differs from its like in a folder that has been replaced. */
	buf_clear(&id);
	describe_view(&plan->view, true, &id);
	plan->identity = digest_of(id.data, id.len);
	buf_free(&id);
}
