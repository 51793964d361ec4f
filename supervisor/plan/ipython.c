#include "supervisor/plan/ipython.h"

#include "common/alloc.h"
#include "common/path.h"

/* Tells worker/python/cellar_worker/interactive/profile.py where the folder is. */
#define FOLDER_VARIABLE "CELLAR_IPYTHONDIR"

static const char *const shown[] = {
    "extensions",
    "profile_default/startup",
    "profile_default/ipython_config.py",
    "profile_default/ipython_config.json",
    "profile_default/ipython_kernel_config.py",
    "profile_default/ipython_kernel_config.json",
};

void
ipython_show(struct planner *planner)
{
	char *folder = planner_user_folder(planner, "IPYTHONDIR", ".ipython");

	if (!folder)
		return;
	planner->needs_grant =
	    planner->access->has_inherit && planner_variable(planner, "IPYTHONDIR");
	for (size_t i = 0; i < COUNT_OF(shown); i++) {
		char *path = path_absolute(folder, shown[i]);

		planner_show(planner, path);
		free(path);
	}
	planner->needs_grant = false;
	planner_set(planner, FOLDER_VARIABLE, folder);
	free(folder);
}
