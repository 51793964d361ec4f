#include "helpers/tracker/rescue.h"

#include <fcntl.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/path.h"
#include "common/random.h"
#include "helpers/tracker/garbage.h"

void
rescue_discard(char **folder)
{
	if (*folder)
		garbage_add(*folder);
	replace_string(folder, NULL);
}

static bool
copy(const struct change *edit, const char *folder)
{
	char *path = xasprintf("%s/%s", folder, edit->path), *parent = path_parent(path);
	struct extent contents;
	int fd =
	    node_open_kept(edit->before, edit->path, &contents) && file_make_folders(parent, 0700)
	        ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
	        : -1;
	bool ok = fd >= 0 && extent_copy(contents, fd, 0);

	fd_close(&contents.fd);
	fd_close(&fd);
	free(parent);
	free(path);
	return ok;
}

bool
rescue_replaced(const struct editing *editing, char **folder)
{
	char name[] = "undone-12345678";
	size_t copied = 0;
	bool ok = true;

	rescue_discard(folder);
	random_hex(name + sizeof("undone"), sizeof(name) - sizeof("undone"));
	*folder = path_absolute(NULL, name);
	CHANGES_FOREACH (edit, &editing->edits) {
		if (ok && node_is_file(edit->before) && node_is_kept(edit->before) &&
		    !edit_is_of_mode(edit) &&
		    node_role(editing->tree->state, edit->path) == ROLE_SOURCE) {
			ok = copy(edit, *folder);
			copied++;
		}
	}
	return ok && copied > 0;
}
