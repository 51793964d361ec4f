#include "helpers/tracker/edits.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/random.h"
#include "helpers/tracker/journal.h"
#include "helpers/tracker/progress.h"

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

static void
plan(const struct editing *editing, const struct moves *moves, struct journal *journal)
{
	char id[9];

	random_hex(id, sizeof(id));
	CHANGES_FOREACH (edit, &editing->edits) {
		const struct node *old = edit->before, *new = edit->after;
		bool is_staged = new && !node_is_folder(new) && !edit_is_of_mode(edit);
		bool is_move = moves_find(moves, edit);

		journal_add(journal,
		            (struct step){
		                .path = xstrdup(edit->path),
		                .staged = is_staged ? name_staged(editing->tree, edit->path, id,
		                                                  journal->count)
		                                    : xstrdup(""),
		                .mode = !new           ? 0
		                        : new->version ? new->mode & ~(S_ISUID | S_ISGID)
		                                       : new->mode,
		                .keeps_inode = is_staged && !is_move &&node_is_file(old) &&
		                               node_is_file(new) && old->inode == new->inode &&
		                               (old->has_hard_links ||
		                                strlist_has_sorted(&editing->held, edit->path)),
		                .is_move = is_move,
		                .old_mode = old ? old->mode : 0,
		                .old_size = node_is_file(old) ? old->version->size : 0,
		                .old_mtime = old ? old->mtime : (struct timespec){0},
		            });
	}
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
           const struct timespec *now)
{
	const struct node *node = edit->after;
	bool keeps_time = editing->keeps_times || strlist_has_sorted(&editing->held, edit->path);
	struct extent contents;
	int fd = tree_open_node(editing->source, edit->path, node, &contents)
	             ? openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
	             : -1;
	bool ok = fd >= 0 && extent_copy(contents, fd, 0) &&
	          fchmod(fd, node->mode & ACCESSPERMS) == 0 &&
	          futimens(fd, (struct timespec[]){*now, keeps_time ? node->mtime : *now}) == 0;

	fd_close(&contents.fd);
	fd_close(&fd);
	return ok;
}

/* Some file systems have no hard links. A moved file is then copied, if its contents are kept. */
static bool
stage(const struct editing *editing, const struct change *edit, const struct change *moved,
      const char *staged, const struct timespec *now)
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
		     write_file(editing, edit, folder, name, now);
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
	moves_init(&moves, &editing->edits);
	plan(editing, &moves, &journal);

	bool ok = (clock_gettime(CLOCK_REALTIME, &now) == 0 || fail(why, "no clock: %m")) &&
	          journal_begin(&journal, tree->journals, tree->path, why);

	for (size_t i = 0; ok && i < journal.count; i++) {
		const struct change *edit = &editing->edits.items[i];

		ok =
		    !*journal.steps[i].staged ||
		    stage(editing, edit, moves_find(&moves, edit), journal.steps[i].staged, &now) ||
		    fail(why, "cannot write %s: %m", edit->path);
		progress_report("writing files", i, journal.count);
	}
	ok = ok && journal_commit(&journal, &editing->left, why);
	journal_end(&journal);
	free(moves.edits);
	return ok;
}

void
editing_free(struct editing *editing)
{
	changes_free(&editing->edits);
	strlist_free(&editing->held);
	strlist_free(&editing->left);
}
