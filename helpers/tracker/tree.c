#include "helpers/tracker/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/nofollow.h"
#include "common/path.h"
#include "helpers/tracker/git_index.h"

/* Scanning this many takes about as long as a small cell, and a user has few inotify instances. */
#define MAX_UNWATCHED_FILES 100

static LIST_HEAD(, tree) trees;

static void
read_strings(const struct json *array, struct strlist *list)
{
	JSON_FOREACH (item, array)
		strlist_add(list, json_string(item) ?: "");
}

/* A host folder that has been replaced is another tree. */
static struct tree *
find(const char *path, int fd, const struct strlist *hidden)
{
	struct stat wanted, own;
	struct tree *tree;

	LIST_FOREACH (tree, &trees, entry)
		if (strcmp(tree->path, path) == 0 && strlist_equal(&tree->hidden.paths, hidden) &&
		    fstat(fd, &wanted) == 0 && fstat(tree->fd, &own) == 0 &&
		    file_is_same(&wanted, &own))
			break;
	return tree;
}

static struct layer *
inherit_layers(const struct json *place)
{
	struct strlist names = {0};

	read_strings(json_get(place, "layers"), &names);

	struct layer *top = names.count > 0 ? layer_inherit(&names) : NULL;

	strlist_free(&names);
	return top;
}

struct tree *
tree_open(const struct json *place, int overlay, struct layer *base, struct buf *why)
{
	const char *path = json_string(json_get(place, "path")) ?: "";
	const char *upper = json_string(json_get(place, "upper"));
	struct tree *tree = xcalloc(1, sizeof(*tree)), *known = NULL;

	*tree = (struct tree){.references = 1,
	                      .path = xstrdup(path),
	                      .undo_folder = path_absolute(
	                          NULL, json_string(json_get(place, "undo_folder")) ?: "undo"),
	                      .fd = upper ? fcntl(overlay, F_DUPFD_CLOEXEC, 0)
	                                  : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC),
	                      .upper = -1};
	read_strings(json_get(place, "hidden"), &tree->hidden.paths);
	strlist_sort(&tree->hidden.paths);

	bool ok = tree->fd >= 0 &&
	          (!upper || (tree->upper = open(upper, O_PATH | O_DIRECTORY | O_CLOEXEC)) >= 0);

	if (ok)
		known = tree_retain(find(path, tree->fd, &tree->hidden.paths));
	else
		fail(why, "cannot open %s: %m", path);
	LIST_INSERT_HEAD(&trees, tree, entry);
	if (!ok || known) {
		tree_release(tree);
		return known;
	}
	tree->base = layer_retain(base) ?: inherit_layers(place);
	tree->is_unwatchable = upper || !file_is_local(path);
	return tree;
}

struct tree *
tree_retain(struct tree *tree)
{
	if (tree)
		tree->references++;
	return tree;
}

void
tree_release(struct tree *tree)
{
	if (!tree || --tree->references > 0)
		return;
	LIST_REMOVE(tree, entry);
	watch_free(tree->watch);
	node_release(tree->state);
	node_release(tree->merged);
	node_release(tree->merged_into);
	node_release(tree->frozen_state);
	changes_free(&tree->hidden.found);
	strlist_free(&tree->hidden.paths);
	layer_release(tree->frozen);
	layer_release(tree->base);
	fd_close(&tree->fd);
	fd_close(&tree->upper);
	free(tree->excess);
	free(tree->undo_folder);
	free(tree->path);
	free(tree);
}

/* The user's other programs need watches too, so a tree that cannot have all takes none. */
static void
stop_watching(struct tree *tree, int error)
{
	watch_free(tree->watch);
	tree->watch = NULL;
	tree->is_unwatchable = true;
	tree->watch_error = error;
}

static bool
scan_once(struct tree *tree, struct scan *scan, struct buf *why)
{
	scan->old = tree->state;
	scan->hidden = &tree->hidden;
	scan->watch = tree->watch;
	if (tree->base && !tree->state && !(scan->old = layer_state(tree->base, why)))
		return false;
	if (tree->base && tree->upper >= 0)
		scan->lower = tree->base->state;

	struct node *state = scan_run(scan, tree->upper >= 0 ? tree->upper : tree->fd, why);

	tree->needs_full_scan = !state;
	if (scan->watch_error)
		stop_watching(tree, scan->watch_error);
	if (!state)
		return false;
	node_release(tree->state);
	tree->state = state;
	return true;
}

static bool
scan_fully(struct tree *tree, const struct suspects *suspects, struct buf *why)
{
	bool may_need_watch = !tree->watch && !tree->is_unwatchable;
	struct scan scan = {.suspects = suspects, .most = may_need_watch ? MAX_UNWATCHED_FILES : 0};

	if (scan_once(tree, &scan, why))
		return true;
	if (scan.files > MAX_FILES)
		tree->excess = xstrdup(buf_string(why));
	if (!may_need_watch || scan.files <= MAX_UNWATCHED_FILES)
		return false;
	buf_clear(why);
	if (!(tree->watch = watch_new()))
		stop_watching(tree, errno);
	return scan_fully(tree, suspects, why);
}

bool
tree_scan(struct tree *tree, struct suspects *suspects, struct buf *why)
{
	struct scan scan = {.suspects = suspects};
	bool ok = !tree->excess || fail(why, "%s", tree->excess);

	scan.is_partial =
	    ok && tree->watch && watch_read(tree->watch, suspects) && !tree->needs_full_scan;
	suspects_sort(suspects);
	if (scan.is_partial && suspects->count > 0)
		ok = scan_once(tree, &scan, why);
	if (ok && (!scan.is_partial || scan.has_changed_link))
		ok = scan_fully(tree, suspects, why);
	suspects_free(suspects);
	return ok;
}

int
tree_open_file(const struct tree *tree, const char *path)
{
	return nofollow_open_beneath(tree->fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

/* Linux gives no lease on such a file. Closing ends the lease. */
bool
tree_is_being_written(const struct tree *tree, const char *path)
{
	int fd = node_is_file(node_find(tree->state, path)) ? tree_open_file(tree, path) : -1;
	bool is_written = fd >= 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;

	fd_close(&fd);
	return is_written;
}

bool
tree_is_locked(const struct tree *tree, const char *path)
{
	int fd = node_is_file(node_find(tree->state, path)) ? tree_open_file(tree, path) : -1;
	struct flock lock = {.l_type = F_WRLCK};
	bool is_locked =
	    fd >= 0 && ((fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) ||
	                (flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK));

	fd_close(&fd);
	return is_locked;
}

bool
tree_open_node(const struct tree *tree, const char *path, const struct node *node,
               struct extent *extent)
{
	struct stat status;

	*extent = (struct extent){.fd = -1};
	if (node->is_hidden)
		return false;
	if (node_open_kept(node, path, extent))
		return true;

	const struct node *current = node_find(tree->state, path);

	if (!current || current->version != node->version)
		return false;
	*extent = (struct extent){tree_open_file(tree, path), 0, node->version->size};
	if (extent->fd >= 0 && (fstat(extent->fd, &status) < 0 || !node_matches(node, &status)))
		fd_close(&extent->fd);
	return extent->fd >= 0;
}

static bool
is_git_index(const char *path)
{
	return ends_with(path, "/index") && node_role(NULL, path) == ROLE_GIT;
}

static bool
indexes_agree(struct extent one, struct extent other)
{
	struct buf a = {0}, b = {0};
	bool agree = MAX(one.size, other.size) <= GIT_INDEX_MAX_BYTES && extent_read(one, &a) &&
	             extent_read(other, &b) && git_indexes_agree(&a, &b);

	buf_free(&a);
	buf_free(&b);
	return agree;
}

/* Renaming or linking a file changes its ctime alone. */
static bool
has_only_moved(const struct node *node, const struct node *other)
{
	return node_is_same_file(node, other) && !clock_is_same(&node->ctime, &other->ctime);
}

bool
tree_nodes_agree(const char *path, const struct tree *tree, const struct node *node,
                 const struct tree *other_tree, const struct node *other)
{
	struct extent a = {.fd = -1}, b = a;

	if (!node || !other || node == other)
		return node == other;
	if (node->mode != other->mode)
		return false;
	if (!node->version)
		return !node->target || strcmp(node->target, other->target) == 0;
	if (node->version == other->version ||
	    (!(node_is_kept(node) && node_is_kept(other)) && has_only_moved(node, other)))
		return true;

	bool agree = (node->version->size == other->version->size || is_git_index(path)) &&
	             tree_open_node(tree, path, node, &a) &&
	             tree_open_node(other_tree, path, other, &b) &&
	             (extents_are_equal(a, b) || (is_git_index(path) && indexes_agree(a, b)));

	fd_close(&a.fd);
	fd_close(&b.fd);
	return agree;
}

bool
tree_change_follows(const struct change *earlier, const struct change *later, void *tree)
{
	return tree_nodes_agree(later->path, tree, earlier->after, tree, later->before);
}

static bool
is_real(struct change *change, void *tree)
{
	return !tree_nodes_agree(change->path, tree, change->before, tree, change->after);
}

void
tree_drop_unchanged(struct tree *tree, struct changes *changes)
{
	changes_filter(changes, is_real, tree);
}
