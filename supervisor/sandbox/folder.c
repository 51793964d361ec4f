#include "supervisor/sandbox/folder.h"

#include <string.h>

#include "common/alloc.h"
#include "protocol/launch.h"
#include "supervisor/base/janitor.h"
#include "supervisor/sandbox/fork_files.h"

struct folder *
folder_new_shared(char *path)
{
	struct folder *folder = xcalloc(1, sizeof(*folder));

	*folder = (struct folder){path, strrchr(path, '/') + 1, .users = 1};
	return folder;
}

struct folder *
folder_new_workspace(struct folder *shared, struct folder *mounted_on)
{
	unsigned long number = shared->workspaces++;
	struct folder *folder = folder_new_shared(
	    number ? xasprintf("%s/" FOLDER_WORKSPACE "-%lu", shared->path, number)
	           : xasprintf("%s/" FOLDER_WORKSPACE, shared->path));

	if ((folder->parent = mounted_on))
		mounted_on->dependants++;
	return folder;
}

int
folder_mounts(const struct folder *shared)
{
	return shared && shared->fork_files ? shared->fork_files->mounts : -1;
}

struct folder *
folder_use(struct folder *folder)
{
	if (folder)
		folder->users++;
	return folder;
}

/* The removals that one folder_leave() has asked for. */
struct removal_batch {
	unsigned removals;
	void (*done)(void *context);
	void *context;
};

static void
on_removed(void *context)
{
	struct removal_batch *batch = context;

	if (--batch->removals > 0)
		return;
	if (batch->done)
		batch->done(batch->context);
	free(batch);
}

static void
remove_path(const char *path, struct removal_batch *batch)
{
	batch->removals++;
	janitor_remove(path, on_removed, batch);
}

/* With no `batch`, nothing is removed from the disk. */
static void
leave_workspace(struct folder *folder, struct removal_batch *batch)
{
	if (--folder->users == 0 && folder->dependants > 0 && batch && !folder->is_kept) {
		batch->removals++;
		janitor_empty(folder->path, on_removed, batch);
	}
	while (folder && folder->users == 0 && folder->dependants == 0) {
		struct folder *parent = folder->parent;

		if (batch && !folder->is_kept)
			remove_path(folder->path, batch);
		if (parent)
			parent->dependants--;
		free(folder->path);
		free(folder);
		folder = parent;
	}
}

void
folder_leave(struct folder *shared, struct folder *workspace, void (*done)(void *context),
             void *context)
{
	struct removal_batch *batch = xcalloc(1, sizeof(*batch));
	bool is_last = --shared->users == 0;

	*batch = (struct removal_batch){.done = done, .context = context};
	if (workspace)
		leave_workspace(workspace, is_last ? NULL : batch);
	remove_path(is_last && !shared->is_kept ? shared->path : NULL, batch);
	if (is_last) {
		fork_files_free(shared->fork_files);
		free(shared->path);
		free(shared);
	}
}
