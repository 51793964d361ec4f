#include "helpers/files/path_walk.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/secrets.h"

/* Goes to where `path` starts from, and returns what is left of it. */
static const char *
start(struct path_walk *walk, const char *root, const char *alias, const char *path)
{
	walk->names_secret |= is_secret_path(path);
	if (path[0] != '/')
		return path;

	/* The root's own path comes first, since it may lie under the alias. */
	bool is_aliased = alias && path_is_within(path, alias) && !path_is_within(path, root);

	replace_string(&walk->end, xstrdup(is_aliased ? root : "/"));
	return is_aliased ? path + strlen(alias) : path;
}

/* Advances by one component. At a link, stays in place and returns the link's target. */
static char *
step(struct path_walk *walk, const char *name)
{
	char target[PATH_MAX];

	if (strcmp(name, "..") == 0)
		replace_string(&walk->end, path_parent(walk->end));
	if (strcmp(name, "..") == 0 || strcmp(name, ".") == 0)
		return NULL;

	char *next = path_absolute(walk->end, name);
	ssize_t len = readlink(next, target, sizeof(target));

	/* Any error counts as "no link": if the entry is a link after all, beneath.h refuses it. */
	if (len < 0) {
		replace_string(&walk->end, next);
		return NULL;
	}
	strlist_adopt(&walk->links, next);
	return xstrndup(target, len);
}

static void
follow(struct path_walk *walk, const char *root, const char *alias, const char *path)
{
	struct strlist names = {0};

	path = start(walk, root, alias, path);
	strlist_split(&names, path, strlen(path), '/');
	for (size_t i = 0; i < names.count && !walk->loops; i++) {
		char *target = step(walk, names.items[i]);

		walk->loops = walk->links.count > PATH_WALK_MAX_LINKS;
		if (target && !walk->loops)
			follow(walk, root, alias, target);
		free(target);
	}
	strlist_free(&names);
}

void
path_walk_follow(struct path_walk *walk, const char *root, const char *alias, const char *path)
{
	*walk = (struct path_walk){.end = xstrdup(root)};
	follow(walk, root, alias, path);
}

void
path_walk_free(struct path_walk *walk)
{
	free(walk->end);
	strlist_free(&walk->links);
}
