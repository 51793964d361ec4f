#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/path.h"
#include "common/utf8.h"
#include "protocol/json_write.h"
#include "protocol/secrets.h"
#include "helpers/files/ops.h"
#include "helpers/files/trail.h"

static const char *const system_folders[] = {"/proc", "/sys", "/dev"};

struct question {
	struct oneshot *call;
	const char *root, *alias, *path;
	struct trail trail;
	struct strlist hidden, read_only;
};

static bool
is_set(const struct question *question, const char *flag)
{
	return json_bool(json_get(question->call->request, flag), false);
}

static bool
read_list(struct oneshot *call, const char *field, struct strlist *list)
{
	JSON_FOREACH (item, json_get(call->request, field)) {
		const char *path = json_string(item);
		struct trail trail;

		if (!path || path[0] != '/' || strlen(path) != json_length(item))
			return fail(&call->why, "\"%s\" must list absolute paths", field);
		trail_follow(&trail, "/", NULL, path);
		strlist_add(list, trail.end);
		trail_free(&trail);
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
is_secret_through(const struct question *question, const char *workspace, const char *name)
{
	const char *end = question->trail.end;
	struct trail link;
	char *other_name = NULL;

	trail_follow(&link, workspace, question->alias, name);
	if (!link.loops && path_is_within(end, link.end))
		other_name = xasprintf("%s/%s", name, below(end, link.end));

	bool is_secret = other_name && is_secret_path(other_name);

	free(other_name);
	trail_free(&link);
	return is_secret;
}

static bool
search_secret_links(const struct question *question, bool *is_secret)
{
	const char *given = oneshot_string(question->call, "workspace");
	char workspace[PATH_MAX];

	if (!given || !*given)
		return true;
	DIR *top = realpath(given, workspace) ? opendir(workspace) : NULL;
	const struct dirent *entry;

	while (top && !*is_secret && (errno = 0, entry = readdir(top)))
		*is_secret = is_secret_path(entry->d_name) &&
		             is_secret_through(question, workspace, entry->d_name);

	bool ok =
	    *is_secret || errno == 0 || fail(&question->call->why, "cannot list %s: %m", given);

	if (top)
		closedir(top);
	return ok;
}

static bool
is_hidden(const struct question *question, const char *path)
{
	for (size_t i = 0; i < question->hidden.count; i++)
		if (path_is_within(path, question->hidden.items[i]))
			return true;
	return false;
}

static bool
is_read_only(const struct question *question)
{
	for (size_t i = 0; i < question->read_only.count; i++) {
		const char *folder = question->read_only.items[i];
		bool is_above = !path_is_within(folder, question->root);

		if (path_is_within(question->trail.end, folder) &&
		    (!is_above || is_set(question, "system")))
			return true;
	}
	return false;
}

/* Returns why it is forbidden, or NULL. */
static const char *
objection(const struct question *question)
{
	const struct trail *trail = &question->trail;

	if (!path_is_within(trail->end, question->root))
		return "leads out of the folder that it must stay in";
	if (is_hidden(question, trail->end))
		return "is hidden from sessions";
	for (size_t i = 0; i < trail->links.count; i++)
		if (is_hidden(question, trail->links.items[i]))
			return "leads through a link that is hidden from sessions";
	if (is_set(question, "writes") && is_read_only(question))
		return "is read-only for sessions";
	return NULL;
}

/* The path was followed with all our capabilities, so that no secret could go unnoticed. */
static bool
cell_can_follow(const struct question *question)
{
	struct beneath place = request_place(question->call);
	struct stat status;

	for (size_t i = 0; i < question->trail.links.count; i++)
		if (lstat(question->trail.links.items[i], &status) < 0 && errno == EACCES)
			return beneath_fail(&place);
	return true;
}

static enum error_code
judge(const struct question *question)
{
	struct oneshot *call = question->call;
	const struct trail *trail = &question->trail;
	const char *path = question->path, *cause = objection(question);
	bool is_secret = trail->names_secret || is_secret_path(trail->end);

	if (!is_secret && !search_secret_links(question, &is_secret))
		return ERROR_TOOL_FAILED;
	if (is_secret)
		return oneshot_refuse(call, ERROR_SECRET_PATH,
		                      "%s is a secret path, or leads to one", path);
	if (cause)
		return oneshot_refuse(call, ERROR_FORBIDDEN, "%s %s", *path ? path : ".", cause);
	if (!cell_can_follow(question))
		return ERROR_TOOL_FAILED;
	if (trail->loops)
		return oneshot_refuse(call, ERROR_TOOL_FAILED, "%s: %s", path, strerror(ELOOP));

	const char *resolved = below(trail->end, question->root);

	/* JSON would change the name, and so another file would be opened than was judged. */
	if (utf8_valid_prefix(resolved, strlen(resolved)) != strlen(resolved))
		return oneshot_refuse(call, ERROR_TOOL_FAILED,
		                      "%s leads to a name that is not UTF-8", path);
	json_put_string(&call->reply, "resolved", *resolved ? resolved : ".");
	return ERROR_NONE;
}

enum error_code
op_resolve(struct oneshot *call)
{
	const char *given = oneshot_string(call, "root"), *alias = oneshot_string(call, "alias");
	char root[PATH_MAX];
	struct question question = {call, root, alias && *alias ? alias : NULL,
	                            .path = oneshot_string(call, "path")};
	enum error_code code = ERROR_BAD_REQUEST;

	if (strlen(question.path) >= PATH_MAX)
		return oneshot_refuse(call, ERROR_TOOL_FAILED, "a path may have at most %d bytes",
		                      PATH_MAX - 1);
	if (!realpath(given, root))
		return oneshot_refuse(call, ERROR_TOOL_FAILED, "cannot open the folder %s: %m",
		                      given);
	for (size_t i = 0; i < COUNT_OF(system_folders); i++)
		strlist_add(&question.hidden, system_folders[i]);
	if (read_list(call, "hidden", &question.hidden) &&
	    read_list(call, "read_only", &question.read_only)) {
		trail_follow(&question.trail, root, question.alias, question.path);
		code = judge(&question);
	}
	trail_free(&question.trail);
	strlist_free(&question.hidden);
	strlist_free(&question.read_only);
	return code;
}
