#include "worker/lost_files.h"

#include <dirent.h>
#include <string.h>

#include "common/strlist.h"
#include "common/utf8.h"

#define MAX_NAMED 8

/* Watching stops at this many names, so that a session which uses the folder is not slowed. */
#define MAX_KNOWN 256

static const char *watched;
static struct strlist known; /* empty unless the folder is watched */

static void
add_new_names(void)
{
	DIR *folder = opendir(watched);

	if (!folder)
		return;
	for (const struct dirent *entry; known.count < MAX_KNOWN && (entry = readdir(folder));)
		if (!strlist_contains(&known, entry->d_name))
			strlist_add(&known, entry->d_name);
	closedir(folder);
}

void
lost_files_watch(const char *parent)
{
	watched = parent;
	add_new_names();
}

void
lost_files_find(struct buf *warning)
{
	size_t first = known.count;

	if (first == 0 || first == MAX_KNOWN)
		return;
	add_new_names();
	if (known.count == first)
		return;
	buf_printf(warning,
	           "the folder above the workspace is the session's private %s, not the host's, so "
	           "these will be lost unless they are moved into the workspace: ",
	           watched);
	for (size_t i = first; i < MIN(known.count, first + MAX_NAMED); i++) {
		buf_printf(warning, "%s%s/", i > first ? ", " : "", watched);
		utf8_add_escaped(warning, known.items[i], strlen(known.items[i]));
	}
	if (known.count > first + MAX_NAMED)
		buf_add_string(warning, ", ...");
}
