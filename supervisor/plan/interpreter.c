#include "supervisor/plan/interpreter.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/nofollow.h"
#include "common/path.h"
#include "common/user_home.h"
#include "supervisor/plan/exposure.h"
#include "supervisor/plan/installation.h"
#include "supervisor/plan/ipython.h"
#include "supervisor/plan/python.h"
#include "supervisor/plan/stamps.h"

#define MAX_SCRIPT_DEPTH 3
#define MAX_SCRIPT_PATHS 64
#define WORD_SEPARATORS " \t\r\n\"'`=:;(),<>|&"

static const char *const loader_variables[] = {"LD_LIBRARY_PATH", "LD_PRELOAD", NULL};
static const char *const home_spellings[] = {"~/", "$HOME/", "${HOME}/"};

static void scan_script(struct planner *planner, const char *script,
                        const struct language *language, unsigned depth);

/* The absolute path that a script's word spells, for free(3); or NULL. */
static char *
path_of_word(const struct planner *planner, const char *word)
{
	for (size_t i = 0; planner->home && i < COUNT_OF(home_spellings); i++)
		if (starts_with(word, home_spellings[i]))
			return path_absolute(user_home(), word + strlen(home_spellings[i]));
	return word[0] == '/' ? xstrdup(word) : NULL;
}

static void
show_mentioned(struct planner *planner, const char *script, const char *path,
               const struct language *language, unsigned depth)
{
	struct route route;
	struct buf unused = {0};
	bool is_safe = route_follow(path, &route) && exposure_allows(script, route.path, true) &&
	               (!planner->doubted || exposure_allows(planner->doubted, route.path, false));
	bool is_program = S_ISREG(route.status.st_mode) && access(path, X_OK) == 0;
	char *prefix = is_safe && !route.planted && !planner_is_system(route.path)
	                   ? installation_around(planner, route.path)
	                   : NULL;

	if (is_safe && is_program && starts_with(basename(path), "python")) {
		(void)interpreter_show_program(planner, path, LANGUAGE_PYTHON, &unused);
	} else if (prefix) {
		replace_string(&prefix, path_absolute(prefix, "bin"));
		planner_add_links(planner, &route);
		installation_show(planner, prefix);
	} else if (is_safe && is_program && !planner_is_system(route.path) &&
	           planner_show(planner, path)) {
		installation_show_program(planner, route.path);
		scan_script(planner, route.path, language, depth + 1);
	}
	free(prefix);
	buf_free(&unused);
	route_free(&route);
}

/* A wrapper's real interpreter is among the programs and installations that its text names. */
static void
scan_script(struct planner *planner, const char *script, const struct language *language,
            unsigned depth)
{
	static struct strlist scanned;
	struct buf text = {0};
	size_t count = 0;
	char *state;

	if (depth > MAX_SCRIPT_DEPTH || strlist_contains(&scanned, script))
		return;
	strlist_add(&scanned, script);

	char *file = planner_read(planner, script, &text);

	const char *doubted = planner_doubt(planner, file);

	(void)buf_string(&text);
	for (char *word = file ? strtok_r(text.data, WORD_SEPARATORS, &state) : NULL;
	     word && count < MAX_SCRIPT_PATHS; word = strtok_r(NULL, WORD_SEPARATORS, &state)) {
		char *path = path_of_word(planner, word + (starts_with(word, "#!") ? 2 : 0));

		if (path) {
			count++;
			show_mentioned(planner, file, path, language, depth);
		}
		free(path);
	}
	planner->doubted = doubted;
	buf_free(&text);
	free(file);
}

static bool
is_script(const struct route *route)
{
	char start[2];
	int fd = S_ISREG(route->status.st_mode)
	             ? nofollow_open(route->path, O_RDONLY | O_NONBLOCK | O_NOCTTY)
	             : -1;
	bool has_mark = fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start) &&
	                memcmp(start, "#!", 2) == 0;

	fd_close(&fd);
	return has_mark;
}

/* The error must not tell a cell what exists at the link's end. */
static enum error_code
refuse(const char *program, const char *link, struct buf *why)
{
	fail(why,
	     "%s leads through the link %s, which a cell may have made, and does not end in an "
	     "installation of an interpreter; make the environment again, name the interpreter's "
	     "real path, or show its folder with --read",
	     program, link);
	return ERROR_NO_KERNEL;
}

enum error_code
interpreter_show_program(struct planner *planner, const char *program,
                         const struct language *language, struct buf *why)
{
	char *named = path_parent(program);
	enum error_code code = ERROR_NONE;
	struct route folder, file;

	planner_follow(planner, named, &folder);
	if (!planner->skips_stamps)
		stamps_add_contents(&planner->plan->stamps, program);
	planner_follow(planner, program, &file);

	char *real_folder = path_parent(file.path);
	/* uv and conda, run in a cell, put interpreters in the session's home. */
	bool is_in_home = file.error && path_is_within(file.path, SANDBOX_HOME);

	planner->plan->is_direct |= is_in_home;
	planner->needs_workspace |= planner_is_writable(planner, folder.path);
	buf_printf(&planner->inputs, "%s %ju %jd ", file.path, (uintmax_t)file.status.st_ino,
	           (intmax_t)file.status.st_ctime);
	if (folder.planted && !planner_is_named(planner, folder.path)) {
		code = refuse(program, folder.planted, why);
	} else if (file.planted && !is_in_home && !planner_is_named(planner, file.path) &&
	           (file.error || !installation_is_interpreter(real_folder))) {
		code = refuse(program, file.planted, why);
	} else if (planner_is_copied(planner, program) &&
	           access(planner->launch->workspace, F_OK) < 0) {
		fail(why,
		     "the host's %s has been moved or removed, and only that tells what %s needs "
		     "in a "
		     "new sandbox; the fork's own files are intact, so put the folder back",
		     planner->launch->workspace, program);
		code = ERROR_NOT_FOUND;
	} else if (!file.error || is_in_home) {
		const char *doubted = planner->doubted;

		if (file.doubted && !installation_is_interpreter(real_folder))
			planner_doubt(planner, file.doubted);
		if (!is_in_home) {
			planner_add_links(planner, &file);
			installation_show_program(planner, file.path);
		}
		if (language == LANGUAGE_PYTHON)
			python_show(planner, &folder, &file);
		if (!planner_is_system(file.path) && is_script(&file)) {
			planner->needs_workspace = true;
			scan_script(planner, program, language, 0);
		}
		planner->doubted = doubted;
	}
	route_free(&file);
	route_free(&folder);
	free(real_folder);
	free(named);
	return code;
}

static void
show_listed(struct planner *planner, const char *const *variables)
{
	for (; variables && *variables; variables++) {
		char **entry = strlist_find_variable(&planner->plan->env, *variables);
		const char *value = entry ? strchr(*entry, '=') + 1 : "";
		struct strlist paths = {0};

		strlist_split(&paths, value, strlen(value), ':');
		for (size_t i = 0; i < paths.count; i++) {
			char *path = path_of_word(planner, paths.items[i]);

			planner->needs_workspace |= !path;
			if (path)
				planner_show(planner, path);
			free(path);
		}
		strlist_free(&paths);
	}
}

static void
show_user_libraries(struct planner *planner, const char *pattern)
{
	struct strlist paths = {0};

	if (planner->home && pattern)
		planner_glob(user_home(), pattern, &paths);
	for (size_t i = 0; i < paths.count; i++)
		planner_show(planner, paths.items[i]);
	strlist_free(&paths);
}

enum error_code
interpreter_show(struct planner *planner, const struct template_key *key, struct buf *why)
{
	const struct language *language = key->language;
	enum error_code code =
	    key->interpreter[0] == '/'
	        ? interpreter_show_program(planner, key->interpreter, language, why)
	        : ERROR_NONE;

	show_listed(planner, loader_variables);
	show_listed(planner, language->path_variables);
	show_user_libraries(planner, language->user_libraries);
	if (key->ipython)
		ipython_show(planner);
	/* A shell's preloads are files. */
	for (size_t i = 0; i < key->preload.count; i++)
		if (key->preload.items[i][0] == '/' && planner_show(planner, key->preload.items[i]))
			scan_script(planner, key->preload.items[i], language, 0);
	return code;
}
