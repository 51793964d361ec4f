#include "supervisor/sandbox/folder.h"

#include <string.h>

#include "common/alloc.h"
#include "protocol/launch.h"
#include "supervisor/base/janitor.h"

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

struct folder *
folder_use(struct folder *folder)
{
	if (folder)
		folder->users++;
	return folder;
}

static void
leave_workspace(struct folder *folder, bool remove)
{
	if (--folder->users == 0 && folder->dependants > 0 && remove && !folder->is_kept)
		janitor_empty(folder->path);
	while (folder && folder->users == 0 && folder->dependants == 0) {
		struct folder *parent = folder->parent;

		if (remove && !folder->is_kept)
			janitor_remove(folder->path, NULL, NULL);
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
	bool is_last = --shared->users == 0;

	if (workspace)
		leave_workspace(workspace, !is_last);
	janitor_remove(is_last && !shared->is_kept ? shared->path : NULL, done, context);
	if (is_last) {
		free(shared->path);
		free(shared);
	}
}
