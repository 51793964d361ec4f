#include "supervisor/plan/planner.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/nofollow.h"
#include "common/path.h"
#include "common/user_home.h"
#include "protocol/json_write.h"
#include "protocol/secrets.h"
#include "supervisor/plan/exposure.h"
#include "supervisor/plan/stamps.h"

#define MAX_FILE_BYTES MIB
#define MAX_WARNINGS 16

const char *const system_paths[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/nix/store",
    "/var/cache/fontconfig",
    "/sys/devices/system/cpu",
    NULL,
};

static const char *const shared_folders[] = {"/tmp", "/var/tmp", "/run/user", "/home", "/root"};
static const char *const special_folders[] = {"/proc", "/sys", "/dev", "/.cellar"};
static const char *const shared_in_home[] = {".cache", ".config", ".local/share", ".local/state"};

const char *
planner_variable(const struct planner *planner, const char *name)
{
	const struct access *access = planner->access;
	char **entry = strlist_find_variable(&access->inherit, name);
	const char *value = entry                 ? strchr(*entry, '=') + 1
	                    : access->has_inherit ? NULL
	                                          : getenv(name);

	return value && *value ? value : NULL;
}

char *
planner_user_folder(const struct planner *planner, const char *variable, const char *in_home)
{
	const char *named = variable ? planner_variable(planner, variable) : NULL;

	if (named && named[0] == '/')
		return xstrdup(named);
	return planner->home ? path_absolute(user_home(), in_home) : NULL;
}

void
planner_set(struct planner *planner, const char *name, const char *value)
{
	if (!strlist_find_variable(&planner->plan->env, name))
		strlist_set_variable(&planner->plan->env, name, value);
}

void
planner_warn(struct planner *planner, const char *field, const char *value, const char *format, ...)
{
	struct strlist *guards = &planner->plan->guards;
	struct buf guard = {0};
	va_list args;

	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);
	json_open(&guard, NULL, '{');
	json_put_string(&guard, "kind", "sandbox");
	json_put_string(&guard, "message", message);
	if (field) {
		json_open(&guard, "remedy", '{');
		json_open(&guard, field, '[');
		json_put_string(&guard, NULL, value);
		json_close(&guard, ']');
		json_close(&guard, '}');
	}
	json_close(&guard, '}');
	if (guards->count < MAX_WARNINGS && !strlist_contains(guards, buf_string(&guard)))
		strlist_add(guards, buf_string(&guard));
	buf_free(&guard);
	free(message);
}

const char *
planner_doubt(struct planner *planner, const char *pointer)
{
	const char *former = planner->doubted;

	if (!former && pointer && !exposure_allows(pointer, "/", false))
		planner->doubted = pointer;
	return former;
}

static bool
follow(struct planner *planner, const char *path, struct route *route,
       void (*stamp)(struct buf *stamps, const char *path))
{
	if (!planner->skips_stamps)
		stamp(&planner->plan->stamps, path);
	bool exists = route_follow(path, route);

	planner->saw_exposed = planner->saw_exposed || route->is_exposed ||
	                       (S_ISDIR(route->status.st_mode) && exposure_lies_below(route->path));
	return exists;
}

bool
planner_follow(struct planner *planner, const char *path, struct route *route)
{
	return follow(planner, path, route, stamps_add_name);
}

bool
planner_is_copied(const struct planner *planner, const char *path)
{
	const struct launch *launch = planner->launch;

	return launch && launch->is_isolated && launch->workspace &&
	       path_is_within(path, launch->workspace);
}

void
planner_glob(const char *folder, const char *pattern, struct strlist *paths)
{
	struct buf whole = {0};
	glob_t found = {0};

	for (const char *at = folder; *at; at++)
		buf_printf(&whole, "%s%c", strchr("*?[{,}\\", *at) ? "\\" : "", *at);
	buf_printf(&whole, "%s%s", ends_with(folder, "/") ? "" : "/", pattern);
	if (glob(buf_string(&whole), GLOB_BRACE, NULL, &found) == GLOB_NOSPACE)
		fatal("out of memory");
	for (size_t i = 0; i < found.gl_pathc; i++)
		strlist_add(paths, found.gl_pathv[i]);
	globfree(&found);
	buf_free(&whole);
}

bool
planner_has(const char *folder, const char *name)
{
	struct strlist found = {0};

	planner_glob(folder, name, &found);
	bool has = found.count > 0;

	strlist_free(&found);
	return has;
}

bool
planner_list(struct planner *planner, const char *folder, struct strlist *names)
{
	struct route route;
	int fd = follow(planner, folder, &route, stamps_add_contents) && !route.planted
	             ? nofollow_open(route.path, O_RDONLY | O_DIRECTORY)
	             : -1;
	bool ok = file_list_and_close(fd, names);

	strlist_sort(names);
	route_free(&route);
	return ok;
}

/* A guard quotes what is read. A link under another name may lead to a secret that is not known
 * yet. */
static bool
may_read(const struct planner *planner, const char *path, const struct route *route)
{
	return !route->planted && S_ISREG(route->status.st_mode) && !is_secret_path(route->path) &&
	       !path_is_within_any(route->path, &planner->hidden) &&
	       !path_is_within_any(route->path, &planner->secrets) &&
	       !(route->doubted && strcmp(basename(path), basename(route->path)) != 0);
}

char *
planner_read(struct planner *planner, const char *path, struct buf *text)
{
	struct route route;
	struct stat status;
	/* O_NONBLOCK, since a cell may put a FIFO there at any moment. */
	int fd =
	    follow(planner, path, &route, stamps_add_contents) && may_read(planner, path, &route)
	        ? nofollow_open(route.path, O_RDONLY | O_NONBLOCK | O_NOCTTY)
	        : -1;
	bool ok = fd >= 0 && fstat(fd, &status) == 0 && file_is_same(&status, &route.status) &&
	          file_read_fd(fd, MAX_FILE_BYTES, text);
	char *file = ok ? xstrdup(route.doubted ?: route.path) : NULL;

	if (ok) {
		buf_printf(&planner->inputs, "%s %zu ", file, text->len);
		buf_add(&planner->inputs, text->data, text->len);
	}
	fd_close(&fd);
	route_free(&route);
	return file;
}

bool
planner_is_writable(const struct planner *planner, const char *path)
{
	return path_is_within_any(path, &planner->writable);
}

bool
planner_is_system(const char *path)
{
	for (const char *const *folder = system_paths; *folder; folder++)
		if (path_is_within(path, *folder))
			return true;
	return false;
}

bool
planner_is_named(const struct planner *planner, const char *path)
{
	bool found =
	    planner_is_writable(planner, path) || path_is_within_any(path, &planner->access->read);

	for (size_t i = 0; !found && i < settings.read_only.count; i++)
		found = path_is_within(path, settings.read_only.items[i]);
	return found;
}

bool
planner_is_too_broad(const struct planner *planner, const char *place)
{
	bool is_broad = planner->home && path_is_within(planner->home, place);

	for (size_t i = 0; i < COUNT_OF(shared_folders); i++)
		is_broad |= path_is_within(shared_folders[i], place);
	for (size_t i = 0; i < COUNT_OF(special_folders); i++)
		is_broad |=
		    path_is_within(place, special_folders[i]) && !starts_with(place, "/dev/shm/");
	for (size_t i = 0; planner->home && i < COUNT_OF(shared_in_home); i++) {
		char *shared = path_absolute(planner->home, shared_in_home[i]);

		is_broad |= path_is_within(shared, place);
		free(shared);
	}
	return is_broad;
}

bool
planner_is_granted(struct planner *planner, const char *path, const char *field)
{
	struct claim claim = {.tool = pseudo_tools[NEED_WORKSPACE], .path = path};

	if (!planner->needs_grant || settings.grants.is_built_in ||
	    grants_rule(&settings.grants, &claim).mode == GRANT_AUTO)
		return true;
	planner_warn(planner, field, path,
	             "%s is not shown, since no grant allows that without asking", path);
	return false;
}

void
planner_add_links(struct planner *planner, const struct route *route)
{
	for (size_t i = 0; i < route->links.count; i += 2)
		view_add(&planner->plan->view, VIEW_LINK, route->links.items[i],
		         route->links.items[i + 1]);
}

void
planner_add(struct planner *planner, enum view_kind kind, const struct route *route)
{
	planner_add_links(planner, route);
	view_add(&planner->plan->view, kind, route->path, NULL);
}

static bool
is_visible(const struct planner *planner, const char *path)
{
	return planner_is_system(path) || planner_is_named(planner, path) ||
	       (planner->repository && path_is_within(path, planner->repository));
}

static bool
show_route(struct planner *planner, const struct route *route)
{
	const char *path = route->path;
	bool is_plain = S_ISDIR(route->status.st_mode) || S_ISREG(route->status.st_mode);

	if (is_visible(planner, path)) {
		/* The template may have to see it too. */
		if (!route->error && !planner_is_system(path))
			planner->needs_workspace |= !path_is_within_any(path, &settings.read_only);
		if (!route->error && !route->planted)
			planner_add_links(planner, route);
		return !route->error;
	}
	/* First, since the other warnings tell whether the path exists. */
	if (planner->doubted && !exposure_allows(planner->doubted, path, false))
		planner_warn(planner, "read", path,
		             "%s is not shown, since a cell may have written %s, which leads there",
		             path, planner->doubted);
	else if (route->planted)
		planner_warn(
		    planner, "read", path,
		    "%s is not shown, since a cell may have made the link %s that leads there",
		    path, route->planted);
	else if (!route->error && planner_is_too_broad(planner, path))
		planner_warn(planner, "read", path, "%s is not shown, since it holds too much else",
		             path);
	else if (!route->error && is_plain && planner_is_granted(planner, path, "read")) {
		planner_add(planner, VIEW_SHOWN, route);
		if (route->is_exposed && S_ISDIR(route->status.st_mode))
			strlist_add(&planner->projects, path);
		return true;
	}
	return false;
}

/* A cell that can write a folder cannot read its secrets, and must not show them to another. */
static bool
is_exposed_secret(const struct route *route)
{
	return route->is_exposed && is_secret_file(route->path);
}

bool
planner_show(struct planner *planner, const char *path)
{
	struct route route;

	planner_follow(planner, path, &route);
	bool is_shown = !is_exposed_secret(&route) && show_route(planner, &route);

	route_free(&route);
	return is_shown;
}

bool
planner_show_named_in(struct planner *planner, const char *file, const char *base, const char *path)
{
	char *whole = path_absolute(base, path);
	struct route route;
	bool is_shown = false;

	/* As Python and Git do. Nor can a cell then have a link shown that is not on the way. */
	replace_string(&whole, path_normalize(whole));
	planner_follow(planner, whole, &route);
	/* The warning must not tell a cell whether the path exists. */
	if (!is_visible(planner, route.path) &&
	    !exposure_allows(file, route.path, path[0] != '/')) {
		planner_warn(planner, "read", whole,
		             "%s is not shown, since a cell may have written %s, which names it",
		             whole, file);
	} else if (!is_secret_file(route.path) && (is_shown = show_route(planner, &route)) &&
	           S_ISDIR(route.status.st_mode) && !is_visible(planner, route.path)) {
		strlist_add(&planner->projects, route.path);
	}
	route_free(&route);
	free(whole);
	return is_shown;
}
