#include "supervisor/plan/secrets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/nofollow.h"
#include "common/path.h"
#include "protocol/secrets.h"
#include "supervisor/plan/stamps.h"

#define MAX_SECRETS 4096
#define MAX_NAMES 10000000
#define MAX_DEPTH 256

enum reach {
	TOP_ONLY,
	NESTED_ENV,
	NESTED_ALL
};

struct search {
	struct planner *planner;
	const char *top;
	struct buf path;
	size_t names;
	struct buf *why;
};

enum wish {
	UNWANTED,
	WANTED_IN_PART,
	WANTED
};

/* Naming a secret shows it. Naming the folder around it does not. */
static enum wish
wish_for(const struct planner *planner, const char *path)
{
	const struct strlist *lists[] = {&planner->access->read, &planner->writable,
	                                 &settings.read_only};
	enum wish wish = UNWANTED;

	for (size_t list = 0; list < COUNT_OF(lists); list++)
		for (size_t i = 0; i < lists[list]->count; i++)
			if (strcmp(lists[list]->items[i], path) == 0)
				return WANTED;
			else if (path_is_within(lists[list]->items[i], path))
				wish = WANTED_IN_PART;
	return wish;
}

static bool
hide(struct search *search, enum view_kind kind, const char *path)
{
	struct planner *planner = search->planner;

	view_add(&planner->plan->view, kind, path, NULL);
	strlist_add(&planner->secrets, path);
	return planner->secrets.count <= MAX_SECRETS ||
	       fail(
	           search->why,
	           "%s has over %d files with secret names to hide; choose a smaller workspace, or "
	           "set hide_secrets = false",
	           search->top, MAX_SECRETS);
}

static bool
hide_unwanted(struct search *search, enum view_kind kind, const char *path)
{
	enum wish wish = wish_for(search->planner, path);
	struct strlist names = {0};

	if (wish != WANTED_IN_PART)
		return wish == WANTED || hide(search, kind, path);
	bool ok = planner_list(search->planner, path, &names) ||
	          fail(search->why, "cannot look for secrets in %s: %m", path);

	for (size_t i = 0; ok && i < names.count; i++) {
		char *inner = path_absolute(path, names.items[i]);

		ok = hide_unwanted(search, VIEW_HIDDEN, inner);
		free(inner);
	}
	strlist_free(&names);
	return ok;
}

/* A secret that is a link is hidden where it leads, and the link must not be removed. */
static bool
hide_secret(struct search *search, const char *path)
{
	struct planner *planner = search->planner;
	struct route route;
	bool ok = true;
	bool exists = route_follow(path, &route);
	bool is_unwanted =
	    wish_for(planner, path) != WANTED &&
	    !(exists && (wish_for(planner, route.path) == WANTED || is_environment(route.path)));

	if (is_unwanted && route.links.count > 0)
		strlist_add(&planner->plan->secret_links, path);
	if (is_unwanted && exists && path_is_within(route.path, search->top) &&
	    strcmp(route.path, search->top) != 0) {
		for (size_t i = 0; i < route.links.count; i += 2)
			view_add(&planner->plan->view, VIEW_GUARDED, route.links.items[i], NULL);
		ok = hide_unwanted(search, route.links.count > 0 ? VIEW_HIDDEN : VIEW_SECRET,
		                   route.path);
	}
	route_free(&route);
	return ok;
}

static bool search_folder(struct search *search, int fd, enum reach reach, unsigned depth);

/* Libraries ship certificates and test keys, which they need. */
static bool
holds_libraries(int folder, const char *name)
{
	return strcmp(name, "node_modules") == 0 || ends_with(name, "-packages") ||
	       faccessat(folder, "conda-meta", F_OK, 0) == 0;
}

/* A cell could close a folder, or bury it, to have a secret in it overlooked. */
static bool
descend(struct search *search, int parent, const char *name, enum reach reach, unsigned depth)
{
	const char *path = buf_string(&search->path);

	/* Those have a search of their own. */
	if (strlist_contains(&search->planner->writable, path))
		return true;
	if (depth == MAX_DEPTH || search->path.len + NAME_MAX + 1 >= PATH_MAX)
		return hide(search, VIEW_SECRET, path);

	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd >= 0 && faccessat(fd, ".", X_OK, 0) == 0)
		return search_folder(search, fd,
		                     reach == NESTED_ALL && holds_libraries(fd, name) ? NESTED_ENV
		                                                                      : reach,
		                     depth + 1);
	fd_close(&fd);
	if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
		return true;
	return errno == EACCES ? hide(search, VIEW_SECRET, path)
	                       : fail(search->why, "cannot look for secrets in %s: %m", path);
}

static bool
visit(struct search *search, int parent, const struct dirent *entry, enum reach reach,
      unsigned depth)
{
	const char *name = entry->d_name;
	bool is_secret =
	    depth == 0 || reach == NESTED_ALL ? is_secret_name(name) : is_env_name(name);
	bool may_descend =
	    reach != TOP_ONLY && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN);
	size_t len = search->path.len, hidden = search->planner->secrets.count;

	if ((!is_secret && !may_descend) || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return true;
	buf_printf(&search->path, "/%s", name);

	bool ok = !is_secret || hide_secret(search, buf_string(&search->path));

	if (ok && may_descend && search->planner->secrets.count == hidden)
		ok = descend(search, parent, name, reach, depth);
	buf_truncate(&search->path, len);
	return ok;
}

/* Takes over `fd`. */
static bool
search_folder(struct search *search, int fd, enum reach reach, unsigned depth)
{
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	bool ok = true;

	for (const struct dirent *entry; ok && folder && (errno = 0, entry = readdir(folder));)
		ok =
		    (++search->names <= MAX_NAMES || fail(search->why,
		                                          "%s has over %d files to search for "
		                                          "secrets; choose a smaller workspace, or "
		                                          "set hide_secrets = false",
		                                          search->top, MAX_NAMES)) &&
		    visit(search, fd, entry, reach, depth);
	if (ok && (!folder || errno != 0))
		ok = fail(search->why, "cannot look for secrets in %s: %m",
		          buf_string(&search->path));
	if (folder)
		closedir(folder);
	else
		fd_close(&fd);
	return ok;
}

static bool
search_from(struct planner *planner, const char *top, enum reach reach, struct buf *why)
{
	struct search search = {planner, top, .why = why};

	if (reach == TOP_ONLY)
		stamps_add_contents(&planner->plan->stamps, top);
	else
		stamps_add_unknown(&planner->plan->stamps);

	int fd = nofollow_open(top, O_RDONLY | O_DIRECTORY);

	/* `read` and `write` may name files. */
	if (fd < 0 && (errno == ENOTDIR || (errno == ENOENT && planner_is_copied(planner, top))))
		return true;
	buf_add_string(&search.path, top);
	bool ok = search_folder(&search, fd, reach, 0);

	buf_free(&search.path);
	return ok;
}

enum error_code
secrets_hide(struct planner *planner, struct buf *why)
{
	const struct strlist *projects = &planner->projects;
	const char *repository = planner->repository;
	enum reach reach = planner->access->hides_nested_env ? NESTED_ENV : TOP_ONLY;
	bool ok = !repository || planner_is_writable(planner, repository) ||
	          search_from(planner, repository, NESTED_ALL, why);

	strlist_sort(&planner->projects);
	for (size_t i = 0; ok && i < projects->count; i++)
		if (i == 0 || strcmp(projects->items[i], projects->items[i - 1]) != 0)
			ok = search_from(planner, projects->items[i], reach, why);
	return ok ? ERROR_NONE : ERROR_SANDBOX_FAILED;
}

bool
secrets_find(const char *workspace, const struct access *access, struct strlist *paths,
             struct buf *why)
{
	struct planner planner = {.access = access, .plan = &(struct plan){0}};

	strlist_add(&planner.projects, workspace);
	bool ok = secrets_hide(&planner, why) == ERROR_NONE;

	*paths = planner.secrets;
	strlist_free(&planner.plan->secret_links);
	return ok;
}
