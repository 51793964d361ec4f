#include "helpers/tracker/held.h"

#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/path.h"

#define MAX_MAPS_BYTES (64 * MIB)
#define DELETED " (deleted)"

/* The part of a path that is relative to `shown`, for free(3); or NULL. */
static char *
relative_to(const char *shown, const char *path)
{
	size_t start = strlen(shown) + 1, len = strlen(path);

	if (ends_with(path, DELETED))
		len -= strlen(DELETED);
	return path_is_within(path, shown) && len > start ? xstrndup(path + start, len - start)
	                                                  : NULL;
}

/* A line is as in proc(5): START-END MODE OFFSET MAJOR:MINOR INODE PATH. */
void
held_list_mapped(const char *shown, int maps, bool only_writable, struct strlist *paths)
{
	struct buf text = {0};
	char *line, *rest = maps >= 0 && lseek(maps, 0, SEEK_SET) == 0 &&
	                            file_read_fd(maps, MAX_MAPS_BYTES, &text)
	                        ? (char *)buf_string(&text)
	                        : NULL;

	while ((line = strsep(&rest, "\n"))) {
		const char *mode = strchr(line, ' '), *path = strchr(line, '/');
		char *relative = mode && path && path > mode + 4 && mode[4] == 's' &&
		                         (mode[2] == 'w' || !only_writable)
		                     ? relative_to(shown, path)
		                     : NULL;

		if (relative)
			strlist_adopt(paths, relative);
	}
	buf_free(&text);
}

void
held_list_open(const char *shown, const struct json *open_files, struct strlist *paths)
{
	JSON_FOREACH (path, open_files) {
		char *relative = relative_to(shown, json_string(path) ?: "");

		if (relative)
			strlist_adopt(paths, relative);
	}
}
