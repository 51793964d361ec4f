#include "supervisor/kernel/interpreters.h"

#include <ctype.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "supervisor/kernel/environment.h"

#define MAX_FILE_BYTES MIB

static void
add_path(const char *path, struct strlist *paths)
{
	char *last = realpath(path, NULL);

	/* Most paths have no link in them, and so one spelling. */
	if (last && strcmp(last, path) == 0) {
		strlist_adopt(paths, last);
		return;
	}
	replace_string(&last, NULL);
	for (const char *rest = path; *rest;) {
		rest = strchrnul(rest + 1, '/');
		char *head = xstrndup(path, rest - path), *real = realpath(head, NULL);
		char *spelling = xasprintf("%s%s", real ?: head, rest);

		if (real && (!last || strcmp(spelling, last) != 0)) {
			strlist_adopt(paths, spelling);
			last = spelling;
		} else {
			free(spelling);
		}
		free(real);
		free(head);
	}
}

/* Reads lines without their trailing blanks, as Python does. Only a regular file is read. */
static void
read_lines(const char *file, struct strlist *lines)
{
	struct buf text = {0};
	struct stat status;

	if (stat(file, &status) == 0 && S_ISREG(status.st_mode) &&
	    file_read(file, MAX_FILE_BYTES, &text))
		strlist_split(lines, text.data, text.len, '\n');
	for (size_t i = 0; i < lines->count; i++)
		for (char *line = lines->items[i], *end = strchr(line, '\0');
		     end > line && isspace((unsigned char)end[-1]);)
			*--end = '\0';
	buf_free(&text);
}

static void
read_path_file(const char *file, struct strlist *paths)
{
	char *folder = path_parent(file);
	struct strlist lines = {0};

	read_lines(file, &lines);
	for (size_t i = 0; i < lines.count; i++) {
		const char *line = lines.items[i];

		if (!*line || *line == '#' || starts_with(line, "import ") ||
		    starts_with(line, "import\t"))
			continue;
		char *path = path_absolute(folder, line);

		replace_string(&path, path_normalize(path));
		add_path(path, paths);
		free(path);
	}
	strlist_free(&lines);
	free(folder);
}

/* `pattern` follows the folder's own name. The result is for globfree(3). */
static glob_t
find_in(const char *folder, const char *pattern)
{
	struct buf whole = {0};
	glob_t found = {0};

	for (const char *at = folder; *at; at++)
		buf_printf(&whole, "%s%c", strchr("*?[{,}\\", *at) ? "\\" : "", *at);
	buf_add_string(&whole, pattern);
	if (glob(buf_string(&whole), GLOB_NOSORT | GLOB_BRACE, NULL, &found) == GLOB_NOSPACE)
		fatal("out of memory");
	buf_free(&whole);
	return found;
}

#define PATH_FILES "/lib/python3*/*-packages/*.pth"

static void
read_path_files(const char *folder, const char *pattern, struct strlist *paths)
{
	glob_t files = find_in(folder, pattern);

	for (size_t i = 0; i < files.gl_pathc; i++)
		read_path_file(files.gl_pathv[i], paths);
	globfree(&files);
}

/* `folder` has a program. Its parent may be an installation, or just a project or a home. */
static void
add_installation(const char *folder, const struct language *language, struct strlist *paths)
{
	char *prefix = path_parent(folder);
	glob_t marks = find_in(prefix, language->installation_marks);

	if (marks.gl_pathc > 0 && ends_with(folder, "/bin") && strcmp(prefix, "/") != 0)
		add_path(prefix, paths);
	/* The patterns also cover Debian's local packages, and the versions behind a shim. */
	if (language == LANGUAGE_PYTHON)
		read_path_files(prefix,
		                ends_with(folder, "/shims")
		                    ? "/{versions,installs/python}/*" PATH_FILES
		                    : "{,/local}" PATH_FILES,
		                paths);
	globfree(&marks);
	free(prefix);
}

/* That from which a virtual environment was made, to which its program need not be a link. */
static void
add_base_installation(const char *folder, struct strlist *paths)
{
	char *file = xasprintf("%s/../pyvenv.cfg", folder);
	struct strlist lines = {0};

	read_lines(file, &lines);
	for (size_t i = 0; i < lines.count; i++)
		if (starts_with(lines.items[i], "home = /"))
			add_installation(strchr(lines.items[i], '/'), LANGUAGE_PYTHON, paths);
	strlist_free(&lines);
	free(file);
}

void
interpreter_paths(const char *program, const struct language *language, struct strlist *paths)
{
	char *real = program[0] == '/' ? realpath(program, NULL) : NULL;

	if (!real)
		return;
	char *folder = path_parent(program), *real_folder = path_parent(real);

	add_path(program, paths);
	if (language->installation_marks)
		add_installation(folder, language, paths);
	if (language->installation_marks && strcmp(folder, real_folder) != 0)
		add_installation(real_folder, language, paths);
	if (language == LANGUAGE_PYTHON && strcmp(folder, real_folder) == 0)
		add_base_installation(folder, paths);
	if (language == LANGUAGE_PYTHON && path_user_home())
		read_path_files(path_user_home(), "/.local" PATH_FILES, paths);
	free(real_folder);
	free(folder);
	free(real);
}

/* Adds the folders in a list like PATH that exist and lie below `top`. */
static void
add_folders(const char *folders, const char *top, struct strlist *paths)
{
	struct strlist list = {0};

	strlist_split(&list, folders, strlen(folders), ':');
	for (size_t i = 0; i < list.count; i++) {
		char *real = realpath(list.items[i], NULL);

		if (real && strcmp(real, top) != 0 &&
		    (path_is_within(real, top) || path_is_within(list.items[i], top)))
			add_path(list.items[i][0] == '/' ? list.items[i] : real, paths);
		free(real);
	}
	strlist_free(&list);
}

static void
add_variable_folders(const struct strlist *env, const char *name, struct strlist *paths)
{
	char **entry = strlist_find_variable(env, name);

	if (entry)
		add_folders(strchr(*entry, '=') + 1, "/", paths);
}

void
interpreter_paths_of(const struct template_key *template_key, struct strlist *paths)
{
	struct strlist env = {0};

	interpreter_paths(template_key->interpreter, template_key->language, paths);
	environment_for_template(&template_key->env, &env);
	/* Use every language's variables, since one interpreter may start another. */
	for (size_t i = 0; i < language_count; i++)
		for (const char *const *name = languages[i].path_variables; name && *name; name++)
			add_variable_folders(&env, *name, paths);
	add_variable_folders(&env, "LD_LIBRARY_PATH", paths);
	strlist_free(&env);
}

void
interpreter_search_paths(const char *workspace, struct strlist *paths)
{
	add_folders(getenv("PATH") ?: "", workspace, paths);
}
