#include "helpers/tracker/scan.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/tree_copy.h"
#include "helpers/tracker/progress.h"

#define OPEN_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* A name in the folder that is being read. */
struct entry {
	int folder;
	const char *name;
	struct node *old, *lower;
	struct suspects below; /* borrowed */
	unsigned suspicion;
	bool is_partial;
	unsigned depth;
};

static struct node *read_folder(struct scan *scan, int fd, const struct entry *entry,
                                const struct stat *status);

/* The file has been removed or replaced meanwhile, and the next scan hears of that. */
static bool
has_gone(void)
{
	return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EINVAL;
}

static struct node *
give_up(struct scan *scan)
{
	if (scan->why->len == 0)
		fail(scan->why, "cannot read %s: %m",
		     scan->path.len ? buf_string(&scan->path) : ".");
	return NULL;
}

static bool
is_hidden(struct scan *scan, const char *name, const struct stat *status)
{
	struct hidden *hidden = scan->hidden;

	if (!hidden || hidden->paths.count == 0)
		return false;
	if (strlist_has_sorted(&hidden->paths, buf_string(&scan->path)))
		return true;
	CHANGES_FOREACH (found, &hidden->found)
		if (found->after->inode == status->st_ino && strcmp(found->after->name, name) == 0)
			return true;
	return false;
}

static bool
is_untouched(const struct node *node, const struct stat *status)
{
	return node && node->mode == status->st_mode && node->inode == status->st_ino &&
	       clock_is_same(&node->ctime, &status->st_ctim) && node_matches(node, status);
}

static struct node *
make_node(const struct scan *scan, const char *name, const struct stat *status)
{
	struct node *node = node_new(name, status);

	node->is_racy = !scan->layer && !clock_has_ticked(&status->st_ctim, &scan->now);
	return node;
}

static struct node *
read_hidden(struct scan *scan, const struct entry *entry, const struct stat *status)
{
	if (is_untouched(entry->old, status))
		return node_retain(entry->old);

	struct node *node = make_node(scan, entry->name, status);
	struct changes found = {&(struct change){(char *)buf_string(&scan->path), .after = node},
	                        1};

	node->is_hidden = true;
	if (S_ISREG(status->st_mode))
		node->version = version_new(status->st_size);
	changes_extend(&scan->hidden->found, &found, NULL, NULL);
	return node;
}

/* For a file whose size and modification time are as they were. */
static bool
has_old_contents(struct scan *scan, const struct entry *entry)
{
	const struct node *old = entry->old;
	struct extent kept, now = {-1, 0, old->version->size};

	if (now.size > pack_largest() || !node_open_kept(old, buf_string(&scan->path), &kept))
		return !(old->is_racy && entry->suspicion & SUSPECT_WRITTEN);

	bool is_same = (now.fd = openat(entry->folder, entry->name, OPEN_FLAGS)) >= 0 &&
	               extents_are_equal(kept, now);

	fd_close(&kept.fd);
	fd_close(&now.fd);
	return is_same;
}

static struct node *
read_file(struct scan *scan, const struct entry *entry, const struct stat *status)
{
	struct node *old = entry->old;
	bool is_as_old = is_untouched(old, status);

	if (is_as_old && !old->is_racy && !entry->suspicion)
		return node_retain(old);

	bool is_same = !scan->layer && old && !old->is_hidden && node_matches(old, status) &&
	               has_old_contents(scan, entry);

	if (is_same && is_as_old) {
		old->is_racy = !clock_has_ticked(&status->st_ctim, &scan->now);
		return node_retain(old);
	}

	struct node *node = make_node(scan, entry->name, status);

	node->version = is_same ? version_retain(old->version) : version_new(status->st_size);
	if (!is_same)
		node->version->layer = scan->layer;
	scan->has_changed_link |= node->has_hard_links && (!is_same || old->mode != node->mode);
	return node;
}

static struct node *
read_link(struct scan *scan, const struct entry *entry, const struct stat *status)
{
	char target[PATH_MAX];

	if (is_untouched(entry->old, status) && !entry->old->is_racy)
		return node_retain(entry->old);

	ssize_t len = readlinkat(entry->folder, entry->name, target, sizeof(target));

	if (len < 0)
		return has_gone() ? NULL : give_up(scan);

	struct node *node = make_node(scan, entry->name, status);

	node->target = xstrndup(target, len);
	return node;
}

/* Another user's folder, which cells cannot list either, counts as empty. */
static struct node *
enter_folder(struct scan *scan, const struct entry *entry, struct stat *status)
{
	int fd = openat(entry->folder, entry->name, OPEN_FLAGS | O_DIRECTORY);
	struct node *node;

	if (fd < 0 && errno == EACCES)
		node = is_untouched(entry->old, status) ? node_retain(entry->old)
		                                        : node_new(entry->name, status);
	else if (fd < 0 || fstat(fd, status) < 0)
		node = has_gone() ? NULL : give_up(scan);
	else
		node = read_folder(scan, fd, entry, status);
	fd_close(&fd);
	return node;
}

static bool
is_within_limits(struct scan *scan, const struct entry *entry)
{
	if (++scan->files > (scan->most ?: MAX_FILES))
		return fail(scan->why, "it has more than %d files", MAX_FILES);
	if (entry->depth > TREE_MAX_DEPTH || scan->path.len >= PATH_MAX)
		return fail(scan->why,
		            "it has folders more than %d deep, or a path of more than %d bytes: "
		            "%.100s...",
		            TREE_MAX_DEPTH, PATH_MAX - 1, buf_string(&scan->path));
	progress_report("listing the workspace", scan->files, 0);
	return true;
}

/* NULL if there is nothing to list there. An overlay marks a deleted file by a device. */
static struct node *
read_entry(struct scan *scan, const struct entry *entry)
{
	struct stat status;

	if (!is_within_limits(scan, entry))
		return NULL;
	if (fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return has_gone() || errno == EACCES ? NULL : give_up(scan);
	if (S_ISSOCK(status.st_mode) || S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
		return NULL;
	if (S_ISLNK(status.st_mode))
		return read_link(scan, entry, &status);
	if (is_hidden(scan, entry->name, &status))
		return read_hidden(scan, entry, &status);
	if (S_ISREG(status.st_mode))
		return read_file(scan, entry, &status);
	if (S_ISDIR(status.st_mode))
		return enter_folder(scan, entry, &status);
	return is_untouched(entry->old, &status) ? node_retain(entry->old)
	                                         : node_new(entry->name, &status);
}

static bool
list_names(int fd, struct strlist *names)
{
	static _Alignas(struct dirent64) char entries[64 * KIB];
	ssize_t len;

	while ((len = getdents64(fd, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < len;) {
			const struct dirent64 *entry = (const void *)(entries + at);

			if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
				strlist_add(names, entry->d_name);
			at += entry->d_reclen;
		}
	}
	strlist_sort(names);
	return len == 0 || errno == ENOENT;
}

/* Where the names in the current folder start, in a suspect's path. */
static size_t
name_offset(const struct scan *scan)
{
	return scan->path.len + (scan->path.len > 0);
}

static void
list_suspected_names(const struct scan *scan, struct suspects suspects, struct strlist *names)
{
	for (size_t i = 0; i < suspects.count; i++) {
		const char *name = suspects.items[i].path + name_offset(scan);

		strlist_adopt(names, xstrndup(name, strcspn(name, "/")));
	}
}

/* Moves the suspects up to the entry's name off `suspects`, and gives the entry its own. */
static void
take_suspects(const struct scan *scan, struct suspects *suspects, struct entry *entry)
{
	size_t len = strlen(entry->name);

	for (; suspects->count > 0; suspects->items++, suspects->count--) {
		const char *rest = suspects->items->path + name_offset(scan);
		bool is_own = strncmp(rest, entry->name, len) == 0;

		if (is_own && rest[len] == '\0') {
			entry->suspicion |= suspects->items->suspicion;
		} else if (is_own && rest[len] == '/') {
			if (entry->below.count++ == 0)
				entry->below.items = suspects->items;
		} else if (path_compare(rest, entry->name) > 0) {
			return;
		}
	}
}

/* Adds the children of `from` that come before `name`, or all if that is NULL. Skips `name`. */
static void
inherit_children(struct node *folder, const struct node *from, size_t *next, const char *name)
{
	for (; from && *next < from->count; ++*next) {
		int order = name ? strcmp(from->children[*next]->name, name) : -1;

		if (order > 0)
			return;
		if (order < 0)
			node_add_child(folder, node_retain(from->children[*next]));
	}
}

static bool
hides_lower_layers(int fd)
{
	char value;

	return fgetxattr(fd, "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

static bool
is_same_folder(const struct node *old, const struct node *new)
{
	return old && !old->is_hidden && old->mode == new->mode && old->inode == new->inode &&
	       old->count == new->count &&
	       (old->count == 0 ||
	        memcmp(old->children, new->children, old->count * sizeof(struct node *)) == 0);
}

static void
read_children(struct scan *scan, struct node *folder, const struct entry *self,
              const struct strlist *names)
{
	const struct node *inherited = self->is_partial ? self->old : self->lower;
	struct suspects suspects = self->below;
	size_t next = 0;

	for (size_t i = 0; i < names->count && scan->why->len == 0; i++) {
		const char *name = names->items[i];
		struct entry entry = {self->folder,
		                      name,
		                      node_child(self->old, name),
		                      node_child(self->lower, name),
		                      .is_partial = self->is_partial,
		                      .depth = self->depth + 1};

		if (i > 0 && strcmp(name, names->items[i - 1]) == 0)
			continue;
		inherit_children(folder, inherited, &next, name);
		take_suspects(scan, &suspects, &entry);

		size_t len = path_push(&scan->path, name);
		struct node *child = read_entry(scan, &entry);

		if (child)
			node_add_child(folder, child);
		buf_truncate(&scan->path, len);
	}
	inherit_children(folder, inherited, &next, NULL);
}

static struct node *
read_folder(struct scan *scan, int fd, const struct entry *entry, const struct stat *status)
{
	struct node *folder = node_new(entry->name, status);
	struct entry self = *entry;
	struct strlist names = {0};

	self.folder = fd;
	self.is_partial = entry->is_partial && !(entry->suspicion & SUSPECT_NEW) &&
	                  node_is_folder(entry->old) && entry->old->inode == status->st_ino;
	if (self.lower && hides_lower_layers(fd))
		self.lower = NULL;
	/* The watch comes before the listing, so that no change falls between the two. */
	if (!self.is_partial && scan->watch && !scan->watch_error &&
	    !watch_add(scan->watch, fd, buf_string(&scan->path)))
		scan->watch_error = errno;
	if (self.is_partial)
		list_suspected_names(scan, self.below, &names);
	else if (!list_names(fd, &names))
		give_up(scan);
	read_children(scan, folder, &self, &names);
	strlist_free(&names);
	if (!is_same_folder(entry->old, folder))
		return folder;
	node_release(folder);
	return node_retain(entry->old);
}

struct node *
scan_run(struct scan *scan, int folder, struct buf *why)
{
	struct entry top = {folder, ".", scan->old, scan->lower, .is_partial = scan->is_partial};
	struct node *root = NULL;
	struct stat status;

	scan->why = why;
	if (scan->suspects)
		top.below = *scan->suspects;
	if (clock_gettime(CLOCK_REALTIME_COARSE, &scan->now) < 0 || fstat(folder, &status) < 0 ||
	    !(root = enter_folder(scan, &top, &status)))
		give_up(scan);
	buf_free(&scan->path);
	if (why->len == 0)
		return root;
	node_release(root);
	return NULL;
}
