#include "client/interpreter.h"

#include <string.h>

#include "common/alloc.h"
#include "common/path.h"
#include "common/strlist.h"

/* A virtual environment comes first, since it may be activated inside a conda environment. */
static const char *const variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX"};

static char *
find_in_environment(const char *folder)
{
	char *path = path_absolute(folder, "bin/python3"), *found = path_find_program(path);

	free(path);
	return found;
}

char *
interpreter_find(const char *word)
{
	char *found = path_find_program(word);

	return found ? found : find_in_environment(word);
}

char *
interpreter_activated(void)
{
	char *found = NULL;

	for (size_t i = 0; i < COUNT_OF(variables) && !found; i++) {
		const char *folder = getenv(variables[i]);

		if (folder && *folder)
			found = find_in_environment(folder);
	}
	return found;
}

static bool
remove_from_path(const char *folder)
{
	const char *path = getenv("PATH");
	struct strlist folders = {0};
	struct buf rest = {0};

	if (!path)
		return true;
	strlist_split(&folders, path, strlen(path), ':');
	for (size_t i = 0; i < folders.count; i++)
		if (strcmp(folders.items[i], folder) != 0)
			buf_printf(&rest, "%s%s", rest.len ? ":" : "", folders.items[i]);
	bool ok = (rest.len ? setenv("PATH", buf_string(&rest), 1) : unsetenv("PATH")) == 0;
	strlist_free(&folders);
	buf_free(&rest);
	return ok;
}

bool
interpreter_deactivate(void)
{
	bool ok = true;

	for (size_t i = 0; ok && i < COUNT_OF(variables); i++) {
		const char *folder = getenv(variables[i]);

		if (!folder || !*folder)
			continue;
		char *programs = path_absolute(folder, "bin");
		ok = remove_from_path(programs) && unsetenv(variables[i]) == 0;
		free(programs);
	}
	return ok;
}
