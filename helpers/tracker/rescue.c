#include "helpers/tracker/rescue.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/path.h"
#include "helpers/tracker/garbage.h"
#include "helpers/tracker/progress.h"

#define PREFIX "replaced-"
#define KEPT_FOLDERS 16

/* More than anybody saves from an editor. */
#define MAX_FILE_BYTES ((off_t)(16 * MIB))
#define MAX_FILES_COPIED 1000

bool
rescue_covers(const struct tree *tree, const struct change *edit)
{
	return node_is_file(edit->before) && !edit->before->is_hidden && !edit_is_of_mode(edit) &&
	       edit->before->version->size <= MAX_FILE_BYTES &&
	       node_role(tree->state, edit->path) <= ROLE_GIT;
}

/* A file that has changed meanwhile will not be replaced either. */
static bool
copy(const struct tree *tree, const struct change *edit, const char *folder, struct buf *why)
{
	struct extent contents;

	if (!tree_open_node(tree, edit->path, edit->before, &contents))
		return true;

	char *path = xasprintf("%s/%s", folder, edit->path), *parent = path_parent(path);
	int fd = file_make_folders(parent, 0700)
	             ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
	             : -1;
	bool ok = (fd >= 0 && extent_copy(contents, fd, 0)) || errno == ENAMETOOLONG ||
	          fail(why, "cannot save what the undo would replace, as %s: %m", path);

	fd_close(&contents.fd);
	fd_close(&fd);
	free(parent);
	free(path);
	return ok;
}

/* The names sort by time. */
static void
remove_oldest(const char *undo_folder)
{
	DIR *listing = opendir(undo_folder);
	struct strlist paths = {0};

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (starts_with(entry->d_name, PREFIX))
			strlist_adopt(&paths, xasprintf("%s/%s", undo_folder, entry->d_name));
	if (listing)
		closedir(listing);
	strlist_sort(&paths);
	for (size_t i = 0; i + KEPT_FOLDERS < paths.count; i++)
		garbage_add(paths.items[i]);
	strlist_free(&paths);
}

static char *
name_folder(const char *undo_folder)
{
	struct timespec now = {0};

	(void)timespec_get(&now, TIME_UTC);
	return xasprintf("%s/" PREFIX "%jd.%06ld", undo_folder, (intmax_t)now.tv_sec,
	                 now.tv_nsec / 1000);
}

/* Among thousands of new files few are a person's, so the others come first. */
enum turn {
	TURN_REPLACED,
	TURN_NEW,
	TURN_NEW_IN_GIT,
	TURNS
};

static enum turn
turn_of(const struct change *edit)
{
	if (edit->after)
		return TURN_REPLACED;
	return node_role(NULL, edit->path) == ROLE_GIT ? TURN_NEW_IN_GIT : TURN_NEW;
}

bool
rescue_replaced(const struct editing *editing, bool takes_all, char **folder, struct buf *why)
{
	const struct tree *tree = editing->tree;
	size_t copied = 0;
	bool ok = true;

	*folder = NULL;
	for (enum turn turn = 0; turn < TURNS; turn++) {
		CHANGES_FOREACH (edit, &editing->edits) {
			if (!ok ||
			    (turn != TURN_REPLACED && copied >= MAX_FILES_COPIED && !takes_all))
				break;
			if (turn_of(edit) != turn || !rescue_covers(tree, edit))
				continue;
			if (copied++ == 0)
				*folder = name_folder(tree->undo_folder);
			ok = copy(tree, edit, *folder, why);
			progress_report("saving what the undo replaces", copied, 0);
		}
	}
	if (copied > 0)
		remove_oldest(tree->undo_folder);
	return ok;
}
