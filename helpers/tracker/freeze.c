#include "helpers/tracker/freeze.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/tree_copy.h"
#include "helpers/tracker/progress.h"

#define NO_ROOM                                                                                    \
	"; make room in the supervisor's home, or move large data out of the workspace, and show " \
	"it with --read"

#define FOLDER_MODES (ACCESSPERMS | S_ISVTX | S_ISGID)

struct copying {
	const struct tree *tree;
	struct strlist *unreadable; /* NULL when copying from layers */
	struct buf path, *why;
	size_t files;
};

static bool write_folder(struct copying *copying, int folder, const struct node *old,
                         const struct node *node);

static bool
write_whiteout(int folder, const char *name)
{
	return mknodat(folder, name, S_IFCHR, makedev(0, 0)) == 0;
}

static int
open_source(struct copying *copying, const struct node *node)
{
	const char *path = buf_string(&copying->path);
	struct extent extent;

	if (copying->unreadable)
		return tree_open_file(copying->tree, path);
	return node_open_kept(node, path, &extent) ? extent.fd : -1;
}

/* A workspace may hold more data than the disk can take again, and others need the disk too. */
static bool
has_room(int folder, const struct stat *status)
{
	struct statvfs disk;

	if (fstatvfs(folder, &disk) < 0)
		return false;
	errno = ENOSPC;
	return (off_t)(disk.f_bavail * disk.f_frsize) - status->st_blocks * S_BLKSIZE >=
	       DISK_RESERVE_BYTES;
}

/* The file is copied as it is now. If that is not as its node says, the next layer has it again. */
static bool
write_file(struct copying *copying, int folder, const struct node *node)
{
	int from = node->is_hidden ? -1 : open_source(copying, node), to = -1;
	struct stat status = {
	    .st_mode = node->mode, .st_atim = node->mtime, .st_mtim = node->mtime};
	bool is_empty = node->is_hidden || (from < 0 && errno == EACCES && copying->unreadable), ok;

	if (is_empty && !node->is_hidden)
		strlist_add(copying->unreadable, buf_string(&copying->path));
	if (!is_empty && (from < 0 || fstat(from, &status) < 0))
		ok = copying->unreadable && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP);
	else if (!S_ISREG(status.st_mode))
		ok = true;
	else
		ok = has_room(folder, &status) &&
		     (to = openat(folder, node->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		                  0600)) >= 0 &&
		     tree_copy_file(from, to, &status);
	fd_close(&from);
	fd_close(&to);
	return ok;
}

/*
 * Whether the layers have a file already, though its node is not the frozen one. If the version is
 * the same, only the contents can tell, since a write through a mapping may leave no other trace.
 */
static bool
is_file_frozen(struct copying *copying, const struct node *old, const struct node *node)
{
	const char *path = buf_string(&copying->path);
	struct extent kept = {.fd = -1};

	if (!node_is_file(old) || !node_is_file(node) || old->mode != node->mode)
		return false;
	if (old->is_hidden || node->is_hidden)
		return old->is_hidden && node->is_hidden;
	if (old->version != node->version)
		return false;

	struct buf unused = {0};
	struct node *state = layer_state(copying->tree->frozen, &unused);
	const struct node *frozen = node_find(state, path);
	struct extent now = {tree_open_file(copying->tree, path), 0, node->version->size};
	bool is_same = now.fd >= 0 && node_is_file(frozen) && frozen->version->size == now.size &&
	               node_open_kept(frozen, path, &kept) && extents_are_equal(kept, now);

	fd_close(&kept.fd);
	fd_close(&now.fd);
	buf_free(&unused);
	return is_same;
}

static bool
is_frozen(struct copying *copying, const struct node *old, const struct node *node)
{
	if (old == node)
		return true;
	if (!node_is_folder(old) || !node_is_folder(node))
		return is_file_frozen(copying, old, node);

	bool is_same = old->mode == node->mode;

	for (struct node_pair pair = {.folders = {old, node}}; is_same && node_pair_next(&pair);) {
		size_t len = path_push(&copying->path, pair.name);

		is_same = is_frozen(copying, pair.old, pair.new);
		buf_truncate(&copying->path, len);
	}
	return is_same;
}

static bool
set_times(int folder, const char *name, const struct node *node)
{
	return utimensat(folder, name, (struct timespec[]){node->mtime, node->mtime},
	                 AT_SYMLINK_NOFOLLOW) == 0;
}

static bool
write_node(struct copying *copying, int folder, const struct node *old, const struct node *node)
{
	progress_report("copying the files for forks", ++copying->files, 0);
	if (node->target)
		return symlinkat(node->target, folder, node->name) == 0 &&
		       set_times(folder, node->name, node);
	if (S_ISFIFO(node->mode))
		return mkfifoat(folder, node->name, 0) == 0 &&
		       fchmodat(folder, node->name, node->mode & ACCESSPERMS, 0) == 0 &&
		       set_times(folder, node->name, node);
	if (!node_is_folder(node))
		return is_file_frozen(copying, old, node) || write_file(copying, folder, node);

	int fd = mkdirat(folder, node->name, 0700) == 0
	             ? openat(folder, node->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
	             : -1;
	bool ok = fd >= 0 && write_folder(copying, fd, old, node);

	fd_close(&fd);
	return ok;
}

static bool
write_folder(struct copying *copying, int folder, const struct node *old, const struct node *node)
{
	bool ok = true;

	for (struct node_pair pair = {.folders = {old, node}}; ok && node_pair_next(&pair);) {
		if (pair.old == pair.new)
			continue;

		size_t len = path_push(&copying->path, pair.name);

		ok = (pair.new ? write_node(copying, folder, pair.old, pair.new)
		               : write_whiteout(folder, pair.name)) ||
		     (copying->why->len == 0 &&
		      fail(copying->why, "cannot copy %s: %m%s", buf_string(&copying->path),
		           file_is_disk_full(errno) ? NO_ROOM : ""));
		buf_truncate(&copying->path, len);
	}
	return ok && set_times(folder, ".", node) && fchmod(folder, node->mode & FOLDER_MODES) == 0;
}

static bool
copy_state(struct copying copying, int folder, const struct node *old, const struct node *node)
{
	bool ok = write_folder(&copying, folder, old, node) ||
	          (copying.why->len == 0 && fail(copying.why, "cannot copy a folder: %m"));

	buf_free(&copying.path);
	return ok;
}

static bool
add_layer(struct tree *tree, struct node *state, struct strlist *unreadable, struct buf *why)
{
	int folder = -1;
	struct layer *below =
	    tree->frozen && tree->frozen->depth < MAX_LAYERS ? tree->frozen : NULL;
	struct layer *layer = layer_new(below, &folder);
	bool ok = (layer || fail(why, "cannot make a folder: %m")) &&
	          copy_state((struct copying){tree, unreadable, .why = why}, folder,
	                     below ? tree->frozen_state : NULL, state);

	fd_close(&folder);
	if (!ok) {
		layer_release(layer);
		return false;
	}
	layer_release(tree->frozen);
	tree->frozen = layer;
	return true;
}

bool
freeze_tree(struct tree *tree, struct node *state, struct strlist *unreadable, struct buf *why)
{
	struct copying comparing = {.tree = tree};

	if (!tree->frozen && tree->base) {
		tree->frozen = layer_retain(tree->base);
		tree->frozen_state = node_retain(tree->base->state);
	}

	bool is_current = tree->frozen && is_frozen(&comparing, tree->frozen_state, state);

	buf_free(&comparing.path);
	if (!is_current && !add_layer(tree, state, unreadable, why))
		return false;
	node_release(tree->frozen_state);
	tree->frozen_state = node_retain(state);
	return true;
}

bool
freeze_copy(struct tree *tree, int folder, struct buf *why)
{
	const struct node *state = layer_state(tree->frozen, why);

	return state && copy_state((struct copying){tree, .why = why}, folder, NULL, state);
}
