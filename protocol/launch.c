#include "protocol/launch.h"

#include <string.h>

#include "common/alloc.h"
#include "common/strlist.h"
#include "protocol/documents.h"

const char *
isolation_name(enum isolation isolation)
{
	static const char *const names[ISOLATIONS] = {"none", "landlock", "namespaces"};

	return names[isolation];
}

void
launch_isolate(struct launch *launch)
{
	launch->is_isolated = true;
	launch->network = false;
	launch->overlays = 0;
}

const char *
launch_host_workspace(const struct launch *launch)
{
	return launch->is_isolated ? NULL : launch->workspace;
}

void
launch_copy(struct launch *copy, const struct launch *launch)
{
	*copy = *launch;
	copy->folder = copy->managed = NULL;
	copy->workspace = xstrdup(launch->workspace);
	copy->cwd = xstrdup(launch->cwd);
	copy->certificates = xstrdup(launch->certificates);
	copy->hosts = (struct strlist){0};
	strlist_add_all(&copy->hosts, &launch->hosts);
}

void
launch_free(struct launch *launch)
{
	free(launch->folder);
	free(launch->workspace);
	free(launch->managed);
	free(launch->cwd);
	free(launch->certificates);
	strlist_free(&launch->hosts);
	*launch = (struct launch){0};
}

const char *
launch_private_parent(const struct launch *launch)
{
	static const char *const folders[] = {"/tmp", "/dev/shm"};
	const char *path = launch->isolation == ISOLATION_NAMESPACES ? launch->workspace : NULL;

	for (size_t i = 0; path && i < COUNT_OF(folders); i++)
		if (starts_with(path, folders[i]) &&
		    strrchr(path, '/') == path + strlen(folders[i]))
			return folders[i];
	return NULL;
}

char *
launch_host_path(const struct launch *launch, const char *name)
{
	if (strcmp(name, FOLDER_WORKSPACE) != 0)
		return xasprintf("%s/%s", launch->folder, name);
	return xstrdup(launch_host_workspace(launch))
	           ?: xasprintf("%s/%s", launch->folder, launch->managed ?: name);
}

char *
launch_path(const struct launch *launch, const char *name)
{
	if (launch->isolation != ISOLATION_NAMESPACES)
		return launch_host_path(launch, name);
	if (strcmp(name, FOLDER_WORKSPACE) == 0)
		return xstrdup(launch->workspace ?: "/workspace");
	if (strcmp(name, FOLDER_DOCUMENTS) == 0)
		return xstrdup(DOCUMENTS_PATH);
	if (strcmp(name, FOLDER_HOME) == 0)
		return xstrdup(SANDBOX_HOME);
	return xstrdup(launch_private_parent(launch) ? "/tmp/.cellar-tmp" : "/tmp");
}
