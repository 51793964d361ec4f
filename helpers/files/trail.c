#include "helpers/files/trail.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/secrets.h"

/* Goes to where `path` starts from, and returns what is left of it. */
static const char *
start(struct trail *trail, const char *root, const char *alias, const char *path)
{
	trail->names_secret |= is_secret_path(path);
	if (path[0] != '/')
		return path;

	/* The root's own path comes first, since it may lie under the alias. */
	bool is_aliased = alias && path_is_within(path, alias) && !path_is_within(path, root);

	replace_string(&trail->end, xstrdup(is_aliased ? root : "/"));
	return is_aliased ? path + strlen(alias) : path;
}

/* Takes one step, unless it is onto a link: then it stays, and returns the target. */
static char *
step(struct trail *trail, const char *name)
{
	char target[PATH_MAX];

	if (strcmp(name, "..") == 0)
		replace_string(&trail->end, path_parent(trail->end));
	if (strcmp(name, "..") == 0 || strcmp(name, ".") == 0)
		return NULL;

	char *next = path_absolute(trail->end, name);
	ssize_t len = readlink(next, target, sizeof(target));

	/* Whatever the cause: if it is a link after all, beneath.h will not open it. */
	if (len < 0) {
		replace_string(&trail->end, next);
		return NULL;
	}
	strlist_adopt(&trail->links, next);
	return xstrndup(target, len);
}

static void
follow(struct trail *trail, const char *root, const char *alias, const char *path)
{
	struct strlist names = {0};

	path = start(trail, root, alias, path);
	strlist_split(&names, path, strlen(path), '/');
	for (size_t i = 0; i < names.count && !trail->loops; i++) {
		char *target = step(trail, names.items[i]);

		trail->loops = trail->links.count > TRAIL_MAX_LINKS;
		if (target && !trail->loops)
			follow(trail, root, alias, target);
		free(target);
	}
	strlist_free(&names);
}

void
trail_follow(struct trail *trail, const char *root, const char *alias, const char *path)
{
	*trail = (struct trail){.end = xstrdup(root)};
	follow(trail, root, alias, path);
}

void
trail_free(struct trail *trail)
{
	free(trail->end);
	strlist_free(&trail->links);
}
