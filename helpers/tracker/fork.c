#include "helpers/tracker/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "common/mount_calls.h"
#include "common/path.h"
#include "helpers/tracker/freeze.h"
#include "helpers/tracker/held.h"
#include "helpers/tracker/session.h"
#include "protocol/launch.h"

/* Copying this much is quicker than mounting an overlay. */
#define TINY_FILES 8
#define TINY_BYTES ((off_t)(64 * KIB))

enum part {
	WORKSPACE,
	HOME,
	PARTS
};

static const char *const part_names[PARTS] = {FOLDER_WORKSPACE, FOLDER_HOME};

/* Keeps a fork's layers for as long as its folder lasts. */
struct fork {
	char *folder; /* first, as the key of a search */
	struct tree *trees[PARTS];
};

static void *forks; /* for tsearch(3) */

/* The mount namespace to come back to, or -1 before the first overlay. */
static int own_mounts = -1;

/* Why no overlay can be mounted, or NULL. */
static char *overlay_failure;

static bool
is_tiny(const struct node *node, size_t *files, off_t *bytes)
{
	bool ok = true;

	if (node->version)
		*bytes += node->version->size;
	for (size_t i = 0; ok && i < node->count; i++)
		ok = ++*files <= TINY_FILES && is_tiny(node->children[i], files, bytes);
	return ok && *bytes <= TINY_BYTES;
}

static int
open_mounts(void)
{
	return open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
}

/* Enters a copy of the tracker's mounts, in which a fork's overlays will be at their paths. */
static bool
enter_new_mounts(struct call *call)
{
	if (own_mounts < 0 &&
	    (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
	     (own_mounts = open_mounts()) < 0))
		return false;
	if (unshare(CLONE_NEWNS) < 0)
		return false;
	json_put_integer(&call->reply, "mounts", (int64_t)call->returned.count);
	return (call->returned.fds[call->returned.count++] = open_mounts()) >= 0;
}

/* setns(2) also changes the working directory. */
static void
leave_new_mounts(const char *directory)
{
	if (own_mounts >= 0 && (setns(own_mounts, CLONE_NEWNS) < 0 || chdir(directory) < 0))
		fatal("cannot leave a fork's mounts: %m");
}

static int
make_folder(const char *path, const char *suffix, mode_t mode)
{
	char *name = xasprintf("%s%s", path, suffix);
	int fd = mkdir(name, 0700) == 0 || errno == EEXIST
	             ? open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
	             : -1;

	if (fd >= 0 && mode != 0700 && fchmod(fd, mode) < 0)
		fd_close(&fd);
	free(name);
	return fd;
}

/* Without extended attributes, an overlay mounts all the same, and fails later. */
static bool
can_be_upper(int folder)
{
	static bool is_known;

	return is_known || (is_known = fsetxattr(folder, "user.cellar", "", 0, 0) == 0 &&
	                               fremovexattr(folder, "user.cellar") == 0);
}

/* A fork's files end with the supervisor, so `volatile` spares the disk. */
static bool
mount_overlay(const struct tree *parent, const char *path)
{
	const struct node *root = parent->state;
	int upper = make_folder(path, ".upper", root->mode & (ACCESSPERMS | S_ISVTX | S_ISGID));
	bool is_ready = upper >= 0 && can_be_upper(upper) &&
	                futimens(upper, (struct timespec[]){root->mtime, root->mtime}) == 0;
	int work = is_ready ? make_folder(path, ".work", 0700) : -1;
	struct buf options = {0};

	buf_printf(&options,
	           "userxattr,volatile,index=off,xino=off,upperdir=%s,workdir=%s,lowerdir=",
	           FD_PATH(upper), FD_PATH(work));
	for (const struct layer *layer = parent->frozen; layer; layer = layer->below)
		buf_printf(&options, "%s%s", layer->name, layer->below ? ":" : "");

	bool ok = work >= 0 && mount("overlay", path, "overlay", MS_NOSUID | MS_NODEV,
	                             buf_string(&options)) == 0;

	buf_free(&options);
	fd_close(&upper);
	fd_close(&work);
	return ok;
}

static void
put_layers(struct buf *out, const struct layer *layer)
{
	if (layer->below)
		put_layers(out, layer->below);
	json_put_string(out, NULL, layer->name);
}

/* Writes the part's place into the reply, and opens its tree. */
static struct tree *
describe(struct call *call, const struct tree *parent, enum part part, const char *path,
         int overlay)
{
	char *upper = overlay >= 0 ? xasprintf("%s.upper", path) : NULL;
	struct buf text = {0};

	json_open(&text, NULL, '{');
	json_put_string(&text, "path", path);
	json_put_any_string(&text, "upper", upper);
	json_open(&text, "layers", '[');
	put_layers(&text, parent->frozen);
	buf_add_string(&text, "]}");

	struct json *place = json_try(text.data, text.len);
	struct tree *tree = tree_open(place, overlay, parent->frozen, &call->why);

	json_open(&call->reply, part_names[part], '{');
	json_put_raw(&call->reply, "place", text.data, text.len);
	if (overlay >= 0) {
		json_put_integer(&call->reply, "overlay", (int64_t)call->returned.count - 2);
		json_put_integer(&call->reply, "mount", (int64_t)call->returned.count - 1);
	}
	json_close(&call->reply, '}');
	json_free(place);
	buf_free(&text);
	free(upper);
	return tree;
}

static bool
is_passing(int error)
{
	return file_is_disk_full(error) || error == EMFILE || error == ENFILE || error == ENOMEM;
}

/* Returns the overlay's open root, and adds it and a detached mount of it to the reply; or -1. */
static int
try_overlay(struct call *call, const struct tree *parent, const char *path)
{
	struct fd_parcel *returned = &call->returned;

	if (overlay_failure || is_tiny(parent->state, &(size_t){0}, &(off_t){0}))
		return -1;
	if ((returned->count == 0 && !enter_new_mounts(call)) || !mount_overlay(parent, path)) {
		if (is_passing(errno))
			fail(&call->why, "cannot mount an overlay: %m");
		else
			overlay_failure = xasprintf("%m");
		return -1;
	}

	int root = returned->fds[returned->count++] = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	returned->fds[returned->count++] =
	    sys_open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	if (root < 0 || returned->fds[returned->count - 1] < 0)
		fail(&call->why, "cannot open an overlay: %m");
	return root;
}

static struct tree *
make_part(struct call *call, struct tree *parent, enum part part, const char *folder)
{
	char *path = xasprintf("%s/%s", folder, part_names[part]);
	int fd = make_folder(path, "", 0700), overlay = -1;
	struct tree *tree = NULL;

	if (fd < 0)
		fail(&call->why, "cannot make %s: %m", path);
	else
		overlay = try_overlay(call, parent, path);
	if (call->why.len == 0 && (overlay >= 0 || freeze_copy(parent, fd, &call->why)))
		tree = describe(call, parent, part, path, overlay);
	fd_close(&fd);
	free(path);
	return tree;
}

/* Keeps the tree in *kept, so that the next fork finds its layers. */
static struct tree *
open_parent(struct call *call, const char *field, struct tree **kept)
{
	struct tree *tree =
	    tree_open(json_get(call->request, field),
	              call_descriptor(call, call->request, "overlay"), NULL, &call->why);

	tree_release(*kept);
	return *kept = tree;
}

/* Gives a state like `node`, with new nodes along a path that exists. The last may be hidden. */
static struct node *
renew_path(const struct node *node, const char *path, bool hides)
{
	struct node *copy =
	    node_new(node->name, &(struct stat){.st_mode = node->mode, .st_mtim = node->mtime});
	size_t len = strcspn(path, "/");

	copy->version = node->version ? version_retain(node->version) : NULL;
	copy->is_hidden = hides && len == 0;
	for (size_t i = 0; len > 0 && i < node->count; i++) {
		struct node *child = node->children[i];
		bool is_on_path = strncmp(child->name, path, len) == 0 && !child->name[len];

		node_add_child(copy, is_on_path
		                         ? renew_path(child, path + len + (path[len] == '/'), hides)
		                         : node_retain(child));
	}
	return copy;
}

static void
renew(struct node **state, const char *path, bool hides)
{
	struct node *old = *state;

	*state = renew_path(old, path, hides);
	node_release(old);
}

/* Has the next freeze_tree() compare these files with their copies in the layers. */
static void
doubt(struct tree *tree, const struct strlist *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		if (node_is_file(node_find(tree->frozen_state, paths->items[i])))
			renew(&tree->frozen_state, paths->items[i], false);
}

/* Leaves out what is hidden from the fork alone, which stays tracked for the parent. */
static bool
freeze_without(struct call *call, struct tree *tree, const struct json *hidden)
{
	struct node *state = node_retain(tree->state);
	struct strlist unreadable = {0};

	JSON_FOREACH (item, hidden) {
		const char *path = json_string(item) ?: "";
		const struct node *node = *path ? node_find(tree->state, path) : NULL;

		if (node && !node->is_hidden && !node->target)
			renew(&state, path, true);
	}

	bool ok = freeze_tree(tree, state, &unreadable, &call->why);

	node_release(state);
	if (ok)
		call_name_paths(call, tree, "empty in forks, because they cannot be read",
		                &unreadable);
	strlist_free(&unreadable);
	return ok;
}

/*
 * `shown` is the tree's path as cells see it. A write through a mapping reaches no watch, and may
 * leave the file's times as they were. The next fork doubts such a file too, since the mapping may
 * be written and then removed before that.
 */
static bool
freeze(struct call *call, struct tree *tree, const char *shown, const struct json *hidden)
{
	int maps = call_descriptor(call, call->request, "maps");
	struct strlist mapped = {0};
	struct suspects suspects = {0};

	if (!tree)
		return false;
	held_list_mapped(shown, maps, true, &mapped);
	for (size_t i = 0; i < mapped.count; i++)
		suspects_add(&suspects, mapped.items[i], SUSPECT_STATUS);
	doubt(tree, &mapped);

	bool ok = spans_refresh(tree, &suspects, &call->why) && freeze_without(call, tree, hidden);

	doubt(tree, &mapped);
	strlist_free(&mapped);
	return ok;
}

static void
destroy(void *item)
{
	struct fork *fork = item;

	for (enum part part = 0; part < PARTS; part++)
		tree_release(fork->trees[part]);
	free(fork->folder);
	free(fork);
}

static struct fork *
find(const struct call *call, const char *field)
{
	const char *folder = json_string(json_get(call->request, field)) ?: "";
	struct fork **found = tfind(&folder, &forks, compare_string_keys);

	return found ? *found : NULL;
}

static bool
is_current(const struct fork *spare, struct tree *const parents[PARTS])
{
	return spare && spare->trees[WORKSPACE]->base == parents[WORKSPACE]->frozen &&
	       spare->trees[HOME]->base == parents[HOME]->frozen;
}

enum error_code
op_fork(struct call *call)
{
	struct session *session = session_of(call, "id");

	if (!session)
		return ERROR_STORAGE_FAILED;

	struct tree *parents[PARTS] = {json_get(call->request, "workspace")
	                                   ? open_parent(call, "workspace", &session->snapshot)
	                                   : session->workspace,
	                               open_parent(call, "home", &session->home)};

	if (!freeze(call, parents[WORKSPACE], session->shown, json_get(call->request, "hidden")) ||
	    !freeze(call, parents[HOME], SANDBOX_HOME, NULL))
		return ERROR_STORAGE_FAILED;
	if (is_current(find(call, "spare"), parents)) {
		json_put_bool(&call->reply, "reused", true);
		return ERROR_NONE;
	}

	struct fork *fork = xcalloc(1, sizeof(*fork));
	char *directory = path_absolute(NULL, ".");

	fork->folder = xstrdup(json_string(json_get(call->request, "folder")) ?: "");
	if (mkdir(fork->folder, 0700) < 0)
		fail(&call->why, "cannot make %s: %m", fork->folder);
	for (enum part part = 0; call->why.len == 0 && part < PARTS; part++)
		fork->trees[part] = make_part(call, parents[part], part, fork->folder);
	if (call->returned.count > 0)
		leave_new_mounts(directory);
	free(directory);
	if (call->why.len > 0) {
		destroy(fork);
		return ERROR_STORAGE_FAILED;
	}
	if (overlay_failure && !is_tiny(parents[WORKSPACE]->state, &(size_t){0}, &(off_t){0}))
		call_guard(
		    call, "files",
		    "the fork has a full copy of the workspace, because no overlay can be mounted "
		    "in %s (%s); forks share their files if the supervisor's home is on a local "
		    "disk, such as ext4, XFS or Btrfs, under Linux 5.11 or later",
		    fork->folder, overlay_failure);
	if (!tsearch(fork, &forks, compare_string_keys))
		abort();
	return ERROR_NONE;
}

/* The request brings the fork's last descriptors, so that the supervisor waits for no unmount. */
enum error_code
op_release(struct call *call)
{
	struct fork *fork = find(call, "folder");

	if (fork) {
		tdelete(fork, &forks, compare_string_keys);
		destroy(fork);
	}
	return ERROR_NONE;
}

void
forks_release_all(void)
{
	tdestroy(forks, destroy);
	forks = NULL;
}
