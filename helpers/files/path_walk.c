#include "helpers/files/path_walk.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/secrets.h"

struct folder {
	const char *root, *alias;
	bool is_private;
};

/* Goes to where `path` starts from, and returns what is left of it. */
static const char *
start(struct path_walk *walk, const struct folder *folder, const char *path)
{
	const char *root = folder->root, *alias = folder->is_private ? NULL : folder->alias;

	walk->names_secret |= is_secret_path(path);
	if (path[0] != '/')
		return path;

	/* The root's own path comes first, since it may lie under the alias. */
	bool is_aliased = alias && path_is_within(path, alias) && !path_is_within(path, root);

	replace_string(&walk->end, xstrdup(is_aliased ? root : "/"));
	return is_aliased ? path + strlen(alias) : path;
}

/* Where this process finds a path of the walk, for free(3); or NULL. */
static char *
find_file(const struct folder *folder, const char *path)
{
	if (!folder->is_private)
		return xstrdup(path);
	if (!path_is_within(path, folder->alias) || strcmp(path, folder->alias) == 0)
		return NULL;
	return xasprintf("%s%s", folder->root, path + strlen(folder->alias));
}

/* Advances by one component. At a link, stays in place and returns the link's target. */
static char *
step(struct path_walk *walk, const struct folder *folder, const char *name)
{
	char target[PATH_MAX];

	if (strcmp(name, "..") == 0)
		replace_string(&walk->end, path_parent(walk->end));
	if (strcmp(name, "..") == 0 || strcmp(name, ".") == 0)
		return NULL;

	char *next = path_absolute(walk->end, name), *file = find_file(folder, next);
	ssize_t len = file ? readlink(file, target, sizeof(target)) : -1;

	/* Any error counts as "no link": if the entry is a link after all, beneath.h refuses it. */
	if (len < 0) {
		replace_string(&walk->end, next);
		free(file);
		return NULL;
	}
	strlist_adopt(&walk->links, file);
	free(next);
	return xstrndup(target, len);
}

static void
follow(struct path_walk *walk, const struct folder *folder, const char *path)
{
	struct strlist names = {0};

	path = start(walk, folder, path);
	strlist_split(&names, path, strlen(path), '/');
	for (size_t i = 0; i < names.count && !walk->loops; i++) {
		char *target = step(walk, folder, names.items[i]);

		walk->loops = walk->links.count > PATH_WALK_MAX_LINKS;
		if (target && !walk->loops)
			follow(walk, folder, target);
		free(target);
	}
	strlist_free(&names);
}

void
path_walk_follow(struct path_walk *walk, const char *root, const char *alias, const char *path)
{
	*walk = (struct path_walk){.end = xstrdup(root)};
	follow(walk, &(struct folder){root, alias, .is_private = false}, path);
}

void
path_walk_follow_private(struct path_walk *walk, const char *root, const char *alias,
                         const char *path)
{
	*walk = (struct path_walk){.end = xstrdup(alias)};
	follow(walk, &(struct folder){root, alias, .is_private = true}, path);
}

void
path_walk_free(struct path_walk *walk)
{
	free(walk->end);
	strlist_free(&walk->links);
}
