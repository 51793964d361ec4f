#include "supervisor/plan/toolchains.h"

#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/path.h"
#include "supervisor/plan/environment.h"
#include "supervisor/plan/installation.h"

/* Only R knows its personal library's name, and Rscript installs there only if that exists. */
#define R_PROFILE                                                                                  \
	"local({\n"                                                                                \
	"    personal <- sub(\":.*\", \"\", Sys.getenv(\"R_LIBS_USER\"))\n"                        \
	"    if (nzchar(personal) && personal != \"NULL\" && dir.create(personal, FALSE, TRUE))\n" \
	"        .libPaths(c(personal, .libPaths()))\n"                                            \
	"})\n"

#define MAX_FOLDERS 256

/* Variables that name an installation. Each is passed on only if cells can see what it names. */
static const char *const prefix_variables[] = {"GOROOT", "JAVA_HOME", "CUDA_HOME"};

/* Where a tool would install into its own folder, or where no command would find the result. */
static const struct {
	const char *program, *setting;
} install_settings[] = {
    {"npm", "NPM_CONFIG_PREFIX=/.local"},
    {"cargo", "CARGO_INSTALL_ROOT=/.local"},
    {"go", "GOBIN=/.local/bin"},
};

/* pipx, uv and most installers put only a link on PATH. */
static void
show_linked_programs(struct planner *planner, const char *folder)
{
	bool skipped = planner->skips_stamps;
	struct strlist names = {0};

	planner_list(planner, folder, &names);
	planner->skips_stamps = true;
	for (size_t i = 0; i < names.count; i++) {
		char *path = path_absolute(folder, names.items[i]);
		struct route route = {0};

		if (readlink(path, &(char){0}, 1) > 0 && route_follow(path, &route) &&
		    !route.planted && S_ISREG(route.status.st_mode) && access(path, X_OK) == 0) {
			planner_add_links(planner, &route);
			if (!planner_is_system(route.path) && !path_is_within(route.path, folder))
				installation_show_program(planner, route.path);
		}
		route_free(&route);
		free(path);
	}
	planner->skips_stamps = skipped;
	strlist_free(&names);
}

static void
show_folder(struct planner *planner, const char *folder)
{
	struct route route;

	/* The system's own folders are shown anyway, and their links stay inside it. */
	if (planner_is_system(folder) && !path_is_within(folder, "/usr/local/bin") &&
	    readlink(folder, &(char){0}, 1) < 0)
		return;
	if (planner_follow(planner, folder, &route) && S_ISDIR(route.status.st_mode) &&
	    planner_show(planner, folder) && !planner_is_writable(planner, route.path)) {
		bool skipped = planner->skips_stamps;

		/* The stamp of the folder itself has to do for those beside it. */
		planner->skips_stamps = true;
		bool is_contained = installation_show(planner, route.path);

		planner->skips_stamps = skipped;
		if (!is_contained)
			show_linked_programs(planner, route.path);
	}
	route_free(&route);
}

static bool
is_on_path(const struct strlist *folders, const char *program)
{
	for (size_t i = 0; i < folders->count; i++)
		if (folders->items[i][0] == '/' && planner_has(folders->items[i], program))
			return true;
	return false;
}

/* Only the toolchains are in ~/.rustup. Cargo's own folder has credentials, and is not shown. */
static void
show_rustup(struct planner *planner)
{
	char *folder = planner_user_folder(planner, "RUSTUP_HOME", ".rustup");

	if (folder && planner_has(folder, "toolchains") && planner_show(planner, folder))
		planner_set(planner, "RUSTUP_HOME", folder);
	free(folder);
}

static void
append_to_path(struct strlist *variables, const char *folder)
{
	char **entry = strlist_find_variable(variables, "PATH");

	if (entry)
		replace_string(entry, xasprintf("%s:%s", *entry, folder));
}

/* uv finds its Pythons at the end of PATH, and can still download more into the session's home. */
static void
show_uv_pythons(struct planner *planner)
{
	char *data = planner_user_folder(planner, "XDG_DATA_HOME", ".local/share");
	const char *named = planner_variable(planner, "UV_PYTHON_INSTALL_DIR");
	char *folder = named && named[0] == '/' ? xstrdup(named)
	               : data                   ? path_absolute(data, "uv/python")
	                                        : NULL;
	struct strlist names = {0};

	if (folder && planner_list(planner, folder, &names) &&
	    planner_has(folder, "*/bin/python3") && planner_show(planner, folder)) {
		for (size_t i = names.count; i-- > 0;) {
			char *bin = xasprintf("%s/%s/bin", folder, names.items[i]);

			if (!strchr(bin, ':') && planner_has(bin, "python3")) {
				append_to_path(&planner->plan->env, bin);
				append_to_path(&planner->plan->variables, bin);
			}
			free(bin);
		}
	}
	strlist_free(&names);
	free(folder);
	free(data);
}

static void
show_named_prefix(struct planner *planner, const char *variable)
{
	const char *prefix = planner_variable(planner, variable);
	char *bin = prefix && prefix[0] == '/' ? path_absolute(prefix, "bin") : NULL;
	struct route route = {0};

	if (bin && planner_follow(planner, bin, &route) && planner_show(planner, bin)) {
		installation_show(planner, route.path);
		planner_set(planner, variable, prefix);
	}
	route_free(&route);
	free(bin);
}

void
toolchains_show(struct planner *planner)
{
	const struct access *access = planner->access;
	const char *search = access->path ?: planner_variable(planner, "PATH") ?: FALLBACK_PATH;
	const char *own = getenv("PATH") ?: "";
	struct strlist folders = {0}, own_folders = {0};

	strlist_split(&folders, search, strlen(search), ':');
	strlist_split(&own_folders, own, strlen(own), ':');
	for (size_t i = 0; i < MIN(folders.count, MAX_FOLDERS); i++) {
		planner->needs_grant = !strlist_contains(&own_folders, folders.items[i]);
		if (folders.items[i][0] == '/')
			show_folder(planner, folders.items[i]);
	}
	if (folders.count > MAX_FOLDERS)
		planner_warn(planner, NULL, NULL, "only the first %d folders of PATH are shown",
		             MAX_FOLDERS);
	planner->needs_grant = access->has_inherit;
	if (is_on_path(&folders, "{rustup,cargo}"))
		show_rustup(planner);
	if (is_on_path(&folders, "uv"))
		show_uv_pythons(planner);
	for (size_t i = 0; i < COUNT_OF(prefix_variables); i++)
		show_named_prefix(planner, prefix_variables[i]);
	for (size_t i = 0; i < COUNT_OF(install_settings); i++)
		if (is_on_path(&folders, install_settings[i].program))
			strlist_add(&planner->plan->home_variables, install_settings[i].setting);
	if ((planner->launch->network || planner->launch->hosts.count > 0) &&
	    is_on_path(&folders, "Rscript")) {
		strlist_add(&planner->plan->files, ".Rprofile");
		strlist_add(&planner->plan->files, R_PROFILE);
	}
	planner->needs_grant = false;
	strlist_free(&own_folders);
	strlist_free(&folders);
}
