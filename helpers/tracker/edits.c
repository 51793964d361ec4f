#include "helpers/tracker/edits.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/random.h"
#include "helpers/tracker/journal.h"
#include "helpers/tracker/progress.h"

#define NANOSECONDS_PER_SECOND 1000000000L

static int
compare_inodes(const void *left, const void *right)
{
	const struct node *a = (*(const struct change *const *)left)->before;
	const struct node *b = (*(const struct change *const *)right)->before;

	return (a->inode > b->inode) - (a->inode < b->inode)
	           ?: (a->device > b->device) - (a->device < b->device);
}

bool
edit_is_of_mode(const struct change *edit)
{
	return node_is_file(edit->before) && node_is_file(edit->after) &&
	       edit->before->version == edit->after->version;
}

void
moves_init(struct moves *moves, const struct changes *edits)
{
	*moves = (struct moves){xcalloc(edits->count + 1, sizeof(struct change *)), 0};
	CHANGES_FOREACH (edit, edits)
		if (node_is_file(edit->before) && !edit_is_of_mode(edit))
			moves->edits[moves->count++] = edit;
	qsort(moves->edits, moves->count, sizeof(struct change *), compare_inodes);
}

const struct change *
moves_find(const struct moves *moves, const struct change *edit)
{
	const struct change *key = &(struct change){.before = edit->after};
	const struct change **found =
	    node_is_file(edit->after)
	        ? bsearch(&key, moves->edits, moves->count, sizeof(struct change *), compare_inodes)
	        : NULL;

	return found && *found != edit && node_is_same_file((*found)->before, edit->after) ? *found
	                                                                                   : NULL;
}

bool
edit_is_lost(const struct moves *moves, const struct change *edit)
{
	return node_is_file(edit->after) && !node_is_kept(edit->after) && !edit_is_of_mode(edit) &&
	       !moves_find(moves, edit);
}

static bool
is_emptied(const struct editing *editing, const struct node *folder, struct buf *path)
{
	bool ok = true;

	for (size_t i = 0; ok && i < folder->count; i++) {
		size_t len = path_push(path, folder->children[i]->name);
		const struct change *edit = changes_find(&editing->edits, buf_string(path));

		ok = edit && !edit->after && is_emptied(editing, folder->children[i], path);
		buf_truncate(path, len);
	}
	return ok;
}

bool
edit_has_room(const struct editing *editing, const struct change *edit)
{
	struct buf path = {0};
	bool ok = true;

	if (!edit->after)
		return true;
	buf_add_string(&path, edit->path);
	if (node_is_folder(edit->before) && !node_is_folder(edit->after))
		ok = is_emptied(editing, edit->before, &path);
	for (const char *slash; ok && (slash = strrchr(buf_string(&path), '/'));) {
		buf_truncate(&path, slash - path.data);

		const struct change *above = changes_find(&editing->edits, buf_string(&path));
		const struct node *node =
		    above ? above->after : node_find(editing->tree->state, buf_string(&path));

		ok = !node || (node_is_folder(node) && !node->is_hidden);
	}
	buf_free(&path);
	return ok;
}

/* In the nearest folder that exists, which is on the same file system as the path will be. */
static char *
name_staged(const struct tree *tree, const char *path, const char *id, size_t number)
{
	char *folder = xstrdup(path), *slash;

	while ((slash = strrchr(folder, '/'))) {
		*slash = '\0';
		if (node_is_folder(node_find(tree->state, folder)))
			break;
	}
	replace_string(&folder, xasprintf("%s%s" STAGED_PREFIX "%s-%zu", slash ? folder : "",
	                                  slash ? "/" : "", id, number));
	return folder;
}

/* Whether the file must stay the same file, since it is known other than by this path. */
static bool
must_keep_inode(const struct editing *editing, const struct change *edit)
{
	const struct node *old = edit->before, *wanted = edit->after;

	if (!node_is_file(old) || !node_is_file(wanted))
		return false;
	if (editing->source != editing->tree)
		return tree_is_being_written(editing->tree, edit->path);
	return old->inode == wanted->inode && ((old->has_hard_links && wanted->has_hard_links) ||
	                                       strlist_has_sorted(&editing->held, edit->path) ||
	                                       tree_is_being_written(editing->tree, edit->path));
}

/* A new file may have got a deleted file's inode, with the size and time that an archive gave it.
 */
static bool
is_true_move(const struct editing *editing, const struct change *edit, const struct change *moved)
{
	struct extent wanted = {.fd = -1}, found = wanted;
	bool is_same =
	    moved && (!node_is_kept(edit->after) ||
	              (tree_open_node(editing->source, edit->path, edit->after, &wanted) &&
	               tree_open_node(editing->tree, moved->path, moved->before, &found) &&
	               extents_are_equal(wanted, found)));

	fd_close(&wanted.fd);
	fd_close(&found.fd);
	return is_same;
}

static void
plan(const struct editing *editing, const struct moves *moves, struct journal *journal)
{
	char id[9];

	random_hex(id, sizeof(id));
	CHANGES_FOREACH (edit, &editing->edits) {
		const struct node *old = edit->before, *new = edit->after;
		bool is_staged = new && !node_is_folder(new) && !edit_is_of_mode(edit);
		bool is_move = is_true_move(editing, edit, moves_find(moves, edit));

		journal_add(
		    journal,
		    (struct step){
		        .path = xstrdup(edit->path),
		        .staged = is_staged
		                      ? name_staged(editing->tree, edit->path, id, journal->count)
		                      : xstrdup(""),
		        .mode = !new           ? 0
		                : new->version ? new->mode & ~(S_ISUID | S_ISGID)
		                               : new->mode,
		        .keeps_inode = is_staged && !is_move &&must_keep_inode(editing, edit),
		        .is_move = is_move,
		        .old_mode = old ? old->mode : 0,
		        .old_size = node_is_file(old) ? old->version->size : 0,
		        .old_mtime = old ? old->mtime : (struct timespec){0},
		    });
	}
}

static int
compare_times(const void *left, const void *right)
{
	const struct timespec *a = left, *b = right;

	return (a->tv_sec > b->tv_sec) - (a->tv_sec < b->tv_sec)
	           ?: (a->tv_nsec > b->tv_nsec) - (a->tv_nsec < b->tv_nsec);
}

/* A program, an object file or a library, which builds often put among the sources. */
static bool
is_compiled(struct extent contents)
{
	char magic[4];

	return contents.size >= (off_t)sizeof(magic) &&
	       pread(contents.fd, magic, sizeof(magic), contents.offset) == sizeof(magic) &&
	       (memcmp(magic, "\177ELF", sizeof(magic)) == 0 ||
	        memcmp(magic, "!<ar", sizeof(magic)) == 0);
}

/*
 * The time for each edit's file, for free(3). Those that get the present time stay in their old
 * order, a nanosecond apart, so that an output that was out of date still is.
 */
static struct timespec *
choose_times(const struct editing *editing, struct timespec now)
{
	const struct changes *edits = &editing->edits;
	struct timespec *times = xcalloc(edits->count, sizeof(now));
	struct timespec *sorted = xcalloc(edits->count, sizeof(now));
	size_t count = 0;

	CHANGES_FOREACH (edit, edits)
		if (edit->after)
			sorted[count++] = edit->after->mtime;
	qsort(sorted, count, sizeof(now), compare_times);
	now.tv_nsec = MIN(now.tv_nsec, NANOSECONDS_PER_SECOND - (long)count);
	CHANGES_FOREACH (edit, edits) {
		struct timespec *time = &times[edit - edits->items];

		*time = edit->after ? edit->after->mtime : now;
		if (!edit->after || editing->keeps_times ||
		    strlist_has_sorted(&editing->held, edit->path) ||
		    node_role(editing->source->state, edit->path) >= ROLE_BUILD)
			continue;

		const struct timespec *rank =
		    bsearch(time, sorted, count, sizeof(now), compare_times);

		*time = (struct timespec){now.tv_sec, now.tv_nsec + (rank - sorted)};
	}
	free(sorted);
	return times;
}

static bool
link_moved(int root, const char *from, int folder, const char *name)
{
	const char *from_name;
	int from_folder = steps_open_parent(root, from, &from_name);
	bool ok = from_folder >= 0 && linkat(from_folder, from_name, folder, name, 0) == 0;

	fd_close(&from_folder);
	return ok;
}

static bool
write_file(const struct editing *editing, const struct change *edit, int folder, const char *name,
           struct timespec time)
{
	const struct node *node = edit->after;
	struct extent contents;
	int fd = tree_open_node(editing->source, edit->path, node, &contents)
	             ? openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
	             : -1;
	bool ok =
	    fd >= 0 && extent_copy(contents, fd, 0) && fchmod(fd, node->mode & ACCESSPERMS) == 0 &&
	    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT},
	                                     is_compiled(contents) ? node->mtime : time}) == 0;

	fd_close(&contents.fd);
	fd_close(&fd);
	return ok;
}

/* Some file systems have no hard links. A moved file is then copied, if its contents are kept. */
static bool
stage(const struct editing *editing, const struct change *edit, const struct change *moved,
      const char *staged, struct timespec time)
{
	const struct node *node = edit->after;
	const char *name;
	int root = editing->tree->fd, folder = steps_open_parent(root, staged, &name);
	bool ok = folder >= 0;

	if (ok && node->target)
		ok = symlinkat(node->target, folder, name) == 0;
	else if (ok && S_ISFIFO(node->mode))
		ok = mkfifoat(folder, name, 0600) == 0 &&
		     fchmodat(folder, name, node->mode & ACCESSPERMS, AT_SYMLINK_NOFOLLOW) == 0;
	else if (ok)
		ok = (moved && link_moved(root, moved->path, folder, name)) ||
		     write_file(editing, edit, folder, name, time);
	fd_close(&folder);
	return ok;
}

bool
edits_apply(struct editing *editing, struct buf *why)
{
	const struct tree *tree = editing->tree;
	struct journal journal = {.root = tree->fd};
	struct timespec now;
	struct moves moves;

	if (editing->edits.count == 0)
		return true;
	if (clock_gettime(CLOCK_REALTIME, &now) < 0)
		return fail(why, "no clock: %m");
	moves_init(&moves, &editing->edits);
	plan(editing, &moves, &journal);

	struct timespec *times = choose_times(editing, now);
	bool ok = journal_begin(&journal, tree->undo_folder, tree->path, why);

	for (size_t i = 0; ok && i < journal.count; i++) {
		const struct change *edit = &editing->edits.items[i];
		const struct step *step = &journal.steps[i];

		ok = !*step->staged ||
		     stage(editing, edit, step->is_move ? moves_find(&moves, edit) : NULL,
		           step->staged, times[i]) ||
		     fail(why, "cannot write %s: %m", edit->path);
		progress_report("writing files", i, journal.count);
	}
	ok = ok && journal_commit(&journal, &editing->left, why);
	journal_end(&journal);
	free(moves.edits);
	free(times);
	return ok;
}

void
editing_free(struct editing *editing)
{
	changes_free(&editing->edits);
	strlist_free(&editing->held);
	strlist_free(&editing->left);
}
