#include "helpers/tracker/companions.h"

#include <string.h>

#include "common/alloc.h"

/* SQLite's and DuckDB's. */
static const char *const suffixes[] = {"-wal", "-journal", "-shm", ".wal"};

void
companions_add(struct strlist *paths, const char *path)
{
	int len = (int)strlen(path);

	for (size_t i = 0; i < COUNT_OF(suffixes) && !path[len]; i++)
		if (ends_with(path, suffixes[i]))
			len -= (int)strlen(suffixes[i]);
	if (path[len])
		strlist_adopt(paths, xstrndup(path, len));
	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (strcmp(path + len, suffixes[i]) != 0)
			strlist_adopt(paths, xasprintf("%.*s%s", len, path, suffixes[i]));
}

bool
companion_is_table(const char *path)
{
	return ends_with(path, "-shm");
}

char *
companion_repository(const char *path)
{
	const char *git = starts_with(path, ".git/") ? path : strstr(path, "/.git/");

	return git ? xstrndup(path, strchr(git + 1, '/') - path) : NULL;
}
