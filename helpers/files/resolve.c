#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/path.h"
#include "common/utf8.h"
#include "helpers/files/ops.h"
#include "helpers/files/path_walk.h"
#include "protocol/json_write.h"
#include "protocol/secrets.h"

static const char *const system_folders[] = {"/proc", "/sys", "/dev"};

struct query {
	struct oneshot *call;
	const char *root, *alias, *path;
	struct path_walk walk;
	struct strlist hidden, read_only;
};

static bool
is_set(const struct query *query, const char *flag)
{
	return json_bool(json_get(query->call->request, flag), false);
}

static bool
fail_system(struct oneshot *call, const char *action, const char *path)
{
	call->cause = errno;
	return fail(&call->why, "%s %s: %m", action, path);
}

static bool
read_list(struct oneshot *call, const char *field, struct strlist *list)
{
	JSON_FOREACH (item, json_get(call->request, field)) {
		const char *path = json_string(item);
		struct path_walk walk;

		if (!path || path[0] != '/' || strlen(path) != json_length(item))
			return fail(&call->why, "\"%s\" must list absolute paths", field);
		path_walk_follow(&walk, "/", NULL, path);
		strlist_add(list, walk.end);
		path_walk_free(&walk);
	}
	return true;
}

/* What follows `folder` in a path that is within it, without a leading slash. */
static const char *
below(const char *path, const char *folder)
{
	path += strlen(folder);
	return path + (*path == '/');
}

/* Whether the file is a secret path when it is reached through this name at the top. */
static bool
is_secret_through(const struct query *query, const char *workspace, const char *name)
{
	const char *end = query->walk.end;
	struct path_walk link;
	char *other_name = NULL;

	path_walk_follow(&link, workspace, query->alias, name);
	if (!link.loops && path_is_within(end, link.end))
		other_name = xasprintf("%s/%s", name, below(end, link.end));

	bool is_secret = other_name && is_secret_path(other_name);

	free(other_name);
	path_walk_free(&link);
	return is_secret;
}

static bool
search_secret_links(const struct query *query, bool *is_secret)
{
	const char *given = oneshot_string(query->call, "workspace");
	char workspace[PATH_MAX];

	if (!given || !*given)
		return true;
	DIR *top = realpath(given, workspace) ? opendir(workspace) : NULL;
	const struct dirent *entry;

	while (top && !*is_secret && (errno = 0, entry = readdir(top)))
		*is_secret = is_secret_path(entry->d_name) &&
		             is_secret_through(query, workspace, entry->d_name);

	bool ok = *is_secret || errno == 0 || fail_system(query->call, "cannot list", given);

	if (top)
		closedir(top);
	return ok;
}

static bool
is_hidden(const struct query *query, const char *path)
{
	for (size_t i = 0; i < query->hidden.count; i++)
		if (path_is_within(path, query->hidden.items[i]))
			return true;
	return false;
}

static bool
is_read_only(const struct query *query)
{
	for (size_t i = 0; i < query->read_only.count; i++) {
		const char *folder = query->read_only.items[i];
		bool is_above = !path_is_within(folder, query->root);

		if (path_is_within(query->walk.end, folder) &&
		    (!is_above || is_set(query, "system")))
			return true;
	}
	return false;
}

/* An isolated fork's cells see its copy at that path, and the host's files are not the fork's. */
static bool
enters_copied_folder(const struct query *query)
{
	const char *copied = oneshot_string(query->call, "copied");
	const struct path_walk *walk = &query->walk;

	if (!copied || !*copied)
		return false;
	for (size_t i = 0; i < walk->links.count; i++)
		if (path_is_within(walk->links.items[i], copied))
			return true;
	return path_is_within(walk->end, copied);
}

/* Returns why the path is forbidden, or NULL. */
static const char *
denial_reason(const struct query *query)
{
	const struct path_walk *walk = &query->walk;

	if (!path_is_within(walk->end, query->root))
		return "leads out of the folder that it must stay in";
	if (enters_copied_folder(query))
		return "leads into the host's folder, of which an isolated fork has its own copy; "
		       "give the path relative to the workspace";
	if (is_hidden(query, walk->end))
		return "is hidden from sessions";
	for (size_t i = 0; i < walk->links.count; i++)
		if (is_hidden(query, walk->links.items[i]))
			return "leads through a link that is hidden from sessions";
	if (is_set(query, "writes") && is_read_only(query))
		return "is read-only for sessions";
	return NULL;
}

/* The path was followed with all capabilities, so that no secret could go unnoticed. */
static bool
cell_can_follow(const struct query *query)
{
	struct beneath place = request_place(query->call);
	struct stat status;

	for (size_t i = 0; i < query->walk.links.count; i++)
		if (lstat(query->walk.links.items[i], &status) < 0 && errno == EACCES)
			return beneath_fail(&place);
	return true;
}

static bool
meets_secret(const struct path_walk *walk)
{
	return walk->names_secret || is_secret_path(walk->end);
}

static enum error_code
refuse_secret(const struct query *query)
{
	return oneshot_refuse(query->call, ERROR_SECRET_PATH,
	                      "%s is a secret path, or leads to one", query->path);
}

/* For a walk that has ended within `top`. */
static enum error_code
put_resolved(const struct query *query, const char *top)
{
	struct oneshot *call = query->call;
	const char *path = query->path, *resolved = below(query->walk.end, top);

	if (query->walk.loops) {
		call->cause = ELOOP;
		return oneshot_refuse(call, ERROR_TOOL_FAILED, "%s: %s", path, strerror(ELOOP));
	}
	/*
	 * JSON would alter the name, so the file that is opened would not be the file that was
	 * checked.
	 */
	if (!utf8_is_valid(resolved))
		return oneshot_refuse(call, ERROR_TOOL_FAILED,
		                      "%s leads to a name that is not UTF-8", path);
	json_put_string(&call->reply, "resolved", *resolved ? resolved : ".");
	return ERROR_NONE;
}

static enum error_code
check_path(const struct query *query)
{
	const char *path = query->path, *cause = denial_reason(query);
	bool is_secret = meets_secret(&query->walk);

	if (!is_secret && !search_secret_links(query, &is_secret))
		return ERROR_TOOL_FAILED;
	if (is_secret)
		return refuse_secret(query);
	if (cause)
		return oneshot_refuse(query->call, ERROR_FORBIDDEN, "%s %s", *path ? path : ".",
		                      cause);
	return cell_can_follow(query) ? put_resolved(query, query->root) : ERROR_TOOL_FAILED;
}

enum error_code
op_resolve(struct oneshot *call)
{
	const char *given = oneshot_string(call, "root"), *alias = oneshot_string(call, "alias");
	char root[PATH_MAX];
	struct query query = {call, root, alias && *alias ? alias : NULL,
	                      .path = oneshot_string(call, "path")};
	enum error_code code = ERROR_BAD_REQUEST;

	if (strlen(query.path) >= PATH_MAX)
		return oneshot_refuse(call, ERROR_TOOL_FAILED, "a path may have at most %d bytes",
		                      PATH_MAX - 1);
	if (!realpath(given, root)) {
		fail_system(call, "cannot open the folder", given);
		return ERROR_TOOL_FAILED;
	}
	for (size_t i = 0; i < COUNT_OF(system_folders); i++)
		strlist_add(&query.hidden, system_folders[i]);
	if (read_list(call, "hidden", &query.hidden) &&
	    read_list(call, "read_only", &query.read_only)) {
		path_walk_follow(&query.walk, root, query.alias, query.path);
		code = check_path(&query);
	}
	path_walk_free(&query.walk);
	strlist_free(&query.hidden);
	strlist_free(&query.read_only);
	return code;
}

static enum error_code
check_private_path(const struct query *query)
{
	const char *end = query->walk.end;
	bool stays = path_is_within(end, query->alias);

	if (meets_secret(&query->walk))
		return refuse_secret(query);
	/* First, since the refusal below tells where the links lead. */
	if (!cell_can_follow(query))
		return ERROR_TOOL_FAILED;
	JSON_FOREACH (mount, json_get(query->call->request, "mounts"))
		stays = stays && json_string(mount) && !path_is_within(end, json_string(mount));
	if (stays)
		return put_resolved(query, query->alias);
	return oneshot_refuse(query->call, ERROR_FORBIDDEN,
	                      "%s leads to %s, which is no part of the session's own %s; a tool "
	                      "follows no link out of that folder, so name the file itself",
	                      query->path, end, query->alias);
}

enum error_code
op_resolve_private(struct oneshot *call)
{
	struct query query = {call, oneshot_string(call, "root"), oneshot_string(call, "alias"),
	                      .path = oneshot_string(call, "path")};

	if (query.alias[0] != '/' || query.path[0] != '/' || strlen(query.path) >= PATH_MAX)
		return oneshot_refuse(call, ERROR_BAD_REQUEST,
		                      "\"alias\" and \"path\" must be absolute paths");
	path_walk_follow_private(&query.walk, query.root, query.alias, query.path);

	enum error_code code = check_private_path(&query);

	path_walk_free(&query.walk);
	return code;
}
