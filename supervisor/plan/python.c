#include "supervisor/plan/python.h"

#include <ctype.h>
#include <string.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/json.h"
#include "supervisor/plan/exposure.h"
#include "supervisor/plan/installation.h"

#define MAX_PATH_LINES 1024

#define SITE_FOLDERS "lib/python3*/{site,dist}-packages"
#define PREFIX_SITE_FOLDERS "{,local/}" SITE_FOLDERS /* Debian keeps pip's apart */
#define MANAGED_SITE_FOLDERS "{versions,installs/python}/*/" SITE_FOLDERS

/* Reads lines without their trailing blanks, as Python does. Returns as planner_read() does. */
static char *
read_lines(struct planner *planner, const char *path, struct strlist *lines)
{
	struct buf text = {0};
	char *file = planner_read(planner, path, &text);

	/* Python ends a line at a carriage return too. */
	for (size_t i = 0; i < text.len; i++)
		if (text.data[i] == '\r')
			text.data[i] = '\n';
	if (file)
		strlist_split(lines, text.data, text.len, '\n');
	for (size_t i = 0; i < lines->count; i++)
		for (char *line = lines->items[i], *end = strchr(line, '\0');
		     end > line && isspace((unsigned char)end[-1]);)
			*--end = '\0';
	buf_free(&text);
	return file;
}

static void
read_path_file(struct planner *planner, const char *site, const char *name)
{
	static size_t count;
	char *path = path_absolute(site, name);
	struct strlist lines = {0};
	char *file = read_lines(planner, path, &lines);

	for (size_t i = 0; i < lines.count; i++) {
		const char *line = lines.items[i];

		if (starts_with(line, "\xef\xbb\xbf"))
			line += 3;
		if (*line && *line != '#' && !starts_with(line, "import ") &&
		    !starts_with(line, "import\t") && ++count <= MAX_PATH_LINES)
			planner_show_named_in(planner, file, site, line);
	}
	strlist_free(&lines);
	free(file);
	free(path);
}

static char *
path_of_url(const char *url)
{
	struct buf path = {0};

	for (const char *at = url + strlen("file://"); *at; at++) {
		if (at[0] == '%' && isxdigit((unsigned char)at[1]) &&
		    isxdigit((unsigned char)at[2])) {
			buf_add_char(&path, (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16));
			at += 2;
		} else {
			buf_add_char(&path, *at);
		}
	}
	return buf_take(&path);
}

/* An editable install that works by an import hook tells its project only here: see PEP 610. */
static void
read_origin(struct planner *planner, const char *path)
{
	struct buf text = {0};
	char *file = planner_read(planner, path, &text);
	struct json *origin = file ? json_try(text.data, text.len) : NULL;
	const char *url = json_string(json_get(origin, "url"));

	if (url && starts_with(url, "file:///") &&
	    json_bool(json_get(json_get(origin, "dir_info"), "editable"), false)) {
		char *project = path_of_url(url);

		planner_show_named_in(planner, file, "/", project);
		free(project);
	}
	json_free(origin);
	buf_free(&text);
	free(file);
}

static void
read_site(struct planner *planner, const char *site)
{
	struct strlist names = {0}, origins = {0};
	bool has_hook = false;

	planner_list(planner, site, &names);
	for (size_t i = 0; i < names.count; i++) {
		if (ends_with(names.items[i], ".pth"))
			read_path_file(planner, site, names.items[i]);
		has_hook |= strstr(names.items[i], "editable") && ends_with(names.items[i], ".py");
	}
	if (has_hook)
		planner_glob(site, "*.dist-info/direct_url.json", &origins);
	for (size_t i = 0; i < origins.count; i++)
		read_origin(planner, origins.items[i]);
	strlist_free(&origins);
	strlist_free(&names);
}

static void
read_sites(struct planner *planner, const char *prefix, const char *pattern)
{
	struct strlist sites = {0};

	planner_glob(prefix, pattern, &sites);
	for (size_t i = 0; i < sites.count; i++)
		read_site(planner, sites.items[i]);
	strlist_free(&sites);
}

static void
show_user_sites(struct planner *planner, bool follows_paths)
{
	char **named = strlist_find_variable(&planner->plan->env, "PYTHONUSERBASE");
	char *base =
	    named ? xstrdup(strchr(*named, '=') + 1) : planner_user_folder(planner, NULL, ".local");
	char *lib = base && base[0] == '/' ? path_absolute(base, "lib") : NULL;
	struct strlist names = {0}, sites = {0};

	/* The list is for its stamp, which a first `pip install --user` changes. */
	if (lib && planner_list(planner, lib, &names))
		planner_glob(base, SITE_FOLDERS, &sites);
	for (size_t i = 0; i < sites.count; i++)
		if (planner_show(planner, sites.items[i]) && follows_paths)
			read_site(planner, sites.items[i]);
	strlist_free(&sites);
	strlist_free(&names);
	free(lib);
	free(base);
}

/* `follows_paths` is false if a cell may have chosen this Python, to see its projects. */
static void
show_base_packages(struct planner *planner, const char *bin, bool follows_paths)
{
	char *prefix = path_parent(bin);

	if (follows_paths)
		read_sites(planner, prefix,
		           ends_with(bin, "/shims") ? MANAGED_SITE_FOLDERS : PREFIX_SITE_FOLDERS);
	show_user_sites(planner, follows_paths);
	free(prefix);
}

/* The value of a line of pyvenv.cfg, or NULL. */
static const char *
find_setting(const struct strlist *lines, const char *key)
{
	for (size_t i = 0; i < lines->count; i++) {
		const char *rest = lines->items[i];

		if (!starts_with(rest, key))
			continue;
		rest += strlen(key) + strspn(rest + strlen(key), " \t");
		if (*rest == '=')
			return rest + 1 + strspn(rest + 1, " \t");
	}
	return NULL;
}

/* The program need not be a link to the Python that its environment was made from. */
static void
show_base(struct planner *planner, const char *file, const struct strlist *settings_lines)
{
	const char *home = find_setting(settings_lines, "home");
	const char *includes = find_setting(settings_lines, "include-system-site-packages");
	struct route bin;

	if (!home || home[0] != '/')
		return;
	if (planner_follow(planner, home, &bin)) {
		bool is_users = !bin.planted && exposure_allows(file, bin.path, false);

		if (is_users || installation_is_interpreter(bin.path)) {
			planner_add_links(planner, &bin);
			const char *doubted = planner_doubt(planner, file);

			installation_show(planner, bin.path);
			planner->doubted = doubted;
			if (includes && strcasecmp(includes, "true") == 0)
				show_base_packages(planner, bin.path,
				                   is_users && exposure_allows(file, "/", false));
		}
	}
	route_free(&bin);
}

void
python_show(struct planner *planner, const struct route *folder, const struct route *file)
{
	char *prefix = path_parent(folder->path), *path = path_absolute(prefix, "pyvenv.cfg");
	struct strlist lines = {0};
	char *found = planner_is_system(prefix) && !planner_has(prefix, "pyvenv.cfg")
	                  ? NULL
	                  : read_lines(planner, path, &lines);

	if (found) {
		planner_add_links(planner, folder);
		if (planner_is_too_broad(planner, prefix))
			installation_show(planner, folder->path);
		else
			planner_show(planner, prefix);
		read_sites(planner, prefix, SITE_FOLDERS);
		show_base(planner, found, &lines);
	} else {
		replace_string(&path, path_parent(file->path));
		show_base_packages(planner, path, !file->planted);
	}
	strlist_free(&lines);
	free(found);
	free(path);
	free(prefix);
}

/*
 * Putting /usr/bin first would replace the user's own Node and the like with the system's. So only
 * the folders that have another Python move, to just after it.
 */
static char *
prefer_folder(const char *search, const char *folder)
{
	struct strlist given = {0}, kept = {0}, moved = {0};
	struct buf joined = {0};

	strlist_split(&given, search, strlen(search), ':');
	bool is_placed = !planner_is_system(folder) || !strlist_contains(&given, folder);

	if (is_placed)
		strlist_add(&kept, folder);
	for (size_t i = 0; i < given.count; i++) {
		const char *entry = given.items[i];

		if (strcmp(entry, folder) != 0) {
			strlist_add(!is_placed && planner_has(entry, "python3") ? &moved : &kept,
			            entry);
		} else if (!is_placed) {
			strlist_add(&kept, entry);
			strlist_add_all(&kept, &moved);
			is_placed = true;
		}
	}
	strlist_join(&kept, ":", &joined);
	strlist_free(&given);
	strlist_free(&kept);
	strlist_free(&moved);
	return buf_take(&joined);
}

static void
put_first_on_path(struct strlist *variables, const char *folder)
{
	char **entry = strlist_find_variable(variables, "PATH");
	char *search = entry ? prefer_folder(strchr(*entry, '=') + 1, folder) : NULL;

	if (search)
		strlist_set_variable(variables, "PATH", search);
	free(search);
}

/* In a virtual environment pip does not turn to the user's folder by itself. */
static void
install_into_home(struct planner *planner, const char *prefix)
{
	struct strlist *variables = &planner->plan->home_variables, sites = {0};

	planner_glob(prefix, SITE_FOLDERS, &sites);
	strlist_add(variables, "PIP_PREFIX=/.local");
	if (sites.count > 0 && !strlist_find_variable(&planner->plan->env, "PYTHONPATH"))
		strlist_adopt(variables,
		              xasprintf("PYTHONPATH=/.local%s", sites.items[0] + strlen(prefix)));
	strlist_free(&sites);
}

void
python_activate(struct planner *planner, const char *program, bool serves_other_language)
{
	char *folder = path_parent(program), *prefix = path_parent(folder);
	char *real = path_resolve_existing(prefix);
	bool is_virtual = planner_has(prefix, "pyvenv.cfg");

	/* A wrapper or a shim chooses its own. */
	if (is_virtual || serves_other_language || planner_is_system(folder) ||
	    planner_has(prefix, "conda-meta")) {
		put_first_on_path(&planner->plan->env, folder);
		put_first_on_path(&planner->plan->variables, folder);
	}
	if (is_virtual)
		planner_set(planner, "VIRTUAL_ENV", prefix);
	else if (planner_has(prefix, "conda-meta"))
		planner_set(planner, "CONDA_PREFIX", prefix);
	if (serves_other_language)
		planner_set(planner, "RETICULATE_PYTHON", program);
	if (is_virtual && planner->launch->isolation != ISOLATION_NONE &&
	    !planner_is_writable(planner, real))
		install_into_home(planner, prefix);
	free(real);
	free(prefix);
	free(folder);
}
