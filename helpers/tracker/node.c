#include "helpers/tracker/node.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/nofollow.h"
#include "common/strlist.h"

static const char *const build_names[] = {"build", "_build", "dist",  "target", "out",
                                          "obj",   ".next",  ".nuxt", NULL};
static const char *const package_names[] = {"node_modules", "site-packages", ".tox", ".nox", NULL};
static const char *const cache_names[] = {"__pycache__", ".cache", ".hypothesis", NULL};

struct node *
node_new(const char *name, const struct stat *status)
{
	struct node *node = xcalloc(1, sizeof(*node) + strlen(name) + 1);

	*node = (struct node){.references = 1,
	                      .mode = status->st_mode,
	                      .has_hard_links = S_ISREG(status->st_mode) && status->st_nlink > 1,
	                      .device = status->st_dev,
	                      .inode = status->st_ino,
	                      .mtime = status->st_mtim,
	                      .ctime = status->st_ctim};
	memcpy(node->name, name, strlen(name) + 1);
	return node;
}

struct node *
node_retain(struct node *node)
{
	if (node)
		node->references++;
	return node;
}

void
node_release(struct node *node)
{
	if (!node || --node->references > 0)
		return;
	for (size_t i = 0; i < node->count; i++)
		node_release(node->children[i]);
	version_release(node->version);
	free(node->children);
	free(node->target);
	free(node);
}

void
node_add_child(struct node *folder, struct node *child)
{
	folder->children = xgrow(folder->children, folder->count, sizeof(struct node *));
	folder->children[folder->count++] = child;
}

static int
compare_name(const void *name, const void *child)
{
	return strcmp(name, (*(struct node *const *)child)->name);
}

struct node *
node_child(const struct node *folder, const char *name)
{
	struct node **found = folder && folder->count > 0
	                          ? bsearch(name, folder->children, folder->count,
	                                    sizeof(struct node *), compare_name)
	                          : NULL;

	return found ? *found : NULL;
}

/* Copies the first part of a path, and moves *path past it. */
static void
take_name(const char **path, char name[NAME_MAX + 1])
{
	size_t len = strcspn(*path, "/");

	*(char *)mempcpy(name, *path, len < NAME_MAX ? len : NAME_MAX) = '\0';
	*path += len + ((*path)[len] == '/');
}

struct node *
node_find(struct node *root, const char *path)
{
	char name[NAME_MAX + 1];

	while (root && *path) {
		take_name(&path, name);
		root = node_child(root, name);
	}
	return root;
}

bool
node_matches(const struct node *node, const struct stat *status)
{
	return (node->mode & S_IFMT) == (status->st_mode & S_IFMT) &&
	       (!node->version || (node->version->size == status->st_size &&
	                           clock_is_same(&node->mtime, &status->st_mtim)));
}

bool
node_is_same_file(const struct node *node, const struct node *other)
{
	return node_is_file(node) && node_is_file(other) && node->device == other->device &&
	       node->inode == other->inode && node->version->size == other->version->size &&
	       clock_is_same(&node->mtime, &other->mtime);
}

bool
node_is_kept(const struct node *node)
{
	const struct version *version = node->version;

	return !node->is_hidden &&
	       (!version || version->layer || version->offset >= 0 || version->size == 0);
}

bool
node_open_kept(const struct node *node, const char *path, struct extent *extent)
{
	if (!node->version->layer)
		return pack_open(node->version, extent);

	int layer = open(node->version->layer, O_PATH | O_DIRECTORY | O_CLOEXEC);

	*extent = (struct extent){layer < 0 ? -1 : nofollow_open_beneath(layer, path, O_RDONLY), 0,
	                          node->version->size};
	fd_close(&layer);
	return extent->fd >= 0;
}

bool
node_pair_next(struct node_pair *pair)
{
	struct node *next[2];

	for (size_t i = 0; i < 2; i++)
		next[i] = pair->folders[i] && pair->positions[i] < pair->folders[i]->count
		              ? pair->folders[i]->children[pair->positions[i]]
		              : NULL;
	if (!next[0] && !next[1])
		return false;

	int order = next[0] == next[1] ? 0
	            : !next[0]         ? 1
	            : !next[1]         ? -1
	                               : strcmp(next[0]->name, next[1]->name);

	pair->old = order <= 0 ? next[0] : NULL;
	pair->new = order >= 0 ? next[1] : NULL;
	pair->name = (order <= 0 ? next[0] : next[1])->name;
	pair->positions[0] += order <= 0;
	pair->positions[1] += order >= 0;
	return true;
}

/* `folder` may be NULL. Cargo tags its target folder as a cache, and uv its environments. */
static enum role
role_of_folder(const char *name, const struct node *folder)
{
	if (strcmp(name, ".git") == 0)
		return ROLE_GIT;
	if (equals_any(name, package_names) || node_child(folder, "pyvenv.cfg") ||
	    node_child(folder, "conda-meta"))
		return ROLE_PACKAGES;
	if (equals_any(name, cache_names) || node_child(folder, "CACHEDIR.TAG"))
		return ROLE_CACHE;
	return equals_any(name, build_names) ? ROLE_BUILD : ROLE_SOURCE;
}

enum role
node_role(struct node *root, const char *path)
{
	enum role role = ROLE_SOURCE;
	char name[NAME_MAX + 1];

	while (role != ROLE_GIT && strchr(path, '/')) {
		take_name(&path, name);
		root = node_child(root, name);

		enum role own = role_of_folder(name, root);

		role = own == ROLE_GIT || own > role ? own : role;
	}
	return role;
}

size_t
path_push(struct buf *path, const char *name)
{
	size_t len = path->len;

	if (len > 0)
		buf_add_char(path, '/');
	buf_add_string(path, name);
	return len;
}
