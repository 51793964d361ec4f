#include "supervisor/plan/process_environment.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/path.h"
#include "supervisor/plan/environment.h"

static void
set_entries(struct strlist *env, const struct strlist *entries)
{
	for (size_t i = 0; i < entries->count; i++)
		strlist_set_entry(env, entries->items[i]);
}

/* Frees `folder`. One that is on the path already keeps its place, which the plan has chosen. */
static void
add_to_path(struct strlist *env, char *folder)
{
	char **entry = strlist_find_variable(env, "PATH");
	const char *search = strchr(*entry, '=') + 1;
	struct strlist folders = {0};

	strlist_split(&folders, search, strlen(search), ':');
	if (!strlist_contains(&folders, folder))
		replace_string(entry, xasprintf("PATH=%s:%s", folder, search));
	strlist_free(&folders);
	free(folder);
}

void
process_environment(const struct plan *plan, const struct launch *launch, const char *interpreter,
                    bool has_terminal, const struct strlist *own, struct strlist *env)
{
	struct strlist entries = {0};
	struct buf packed = {0};

	/* Cellar's own are instructions to the template. */
	for (size_t i = 0; i < plan->env.count; i++)
		if (!starts_with(plan->env.items[i], "CELLAR_"))
			strlist_add(env, plan->env.items[i]);
	environment_for_worker(launch, plan, &packed);
	strlist_split(&entries, packed.data, packed.len, '\0');
	set_entries(env, &entries);

	add_to_path(env, path_parent(interpreter));
	/* A sandbox keeps the system read-only, so pip is to install under the home. */
	if (launch->isolation != ISOLATION_NONE) {
		char *home = launch_path(launch, FOLDER_HOME);

		add_to_path(env, path_absolute(home, ".local/bin"));
		strlist_set_entry(env, "PIP_BREAK_SYSTEM_PACKAGES=1");
		if (launch->isolation == ISOLATION_LANDLOCK &&
		    !strlist_find_variable(env, "VIRTUAL_ENV"))
			strlist_set_entry(env, "PIP_USER=1");
		free(home);
	}
	/* Into a pipe, Python would hold a server's first lines back for good. */
	strlist_set_entry(env, has_terminal ? "TERM=xterm-256color" : "PYTHONUNBUFFERED=1");
	set_entries(env, own);
	strlist_free(&entries);
	buf_free(&packed);
}
