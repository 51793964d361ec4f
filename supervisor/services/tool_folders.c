#include "supervisor/services/tool_folders.h"

#include "common/alloc.h"
#include "common/path.h"
#include "supervisor/config/grants.h"

void
private_folder_list_mounts(const struct local_session *session, const struct private_folder *folder,
                           struct strlist *mounts)
{
	const char *workspace = session->base.options.launch.workspace;
	const struct worker *worker = session->worker;
	const struct plan *plan =
	    worker && worker_is_ready(worker) ? worker_sandbox_plan(worker) : session->plan;

	if (workspace && path_is_within(workspace, folder->path))
		strlist_add(mounts, workspace);
	for (size_t i = 0; plan && i < plan->view.count; i++) {
		const struct view_entry *entry = &plan->view.entries[i];

		if (path_is_within(entry->path, folder->path) &&
		    !(entry->within && path_is_within(entry->within->path, folder->path)))
			strlist_add(mounts, entry->path);
	}
}

/* Takes over the candidate's `path`. */
static bool
try_folder(const struct local_session *session, const char *path, struct private_folder candidate,
           struct private_folder *folder)
{
	struct strlist mounts = {0};
	bool has_path = path_is_within(path, candidate.path);

	if (has_path)
		private_folder_list_mounts(session, &candidate, &mounts);
	has_path = has_path && !path_is_within_any(path, &mounts);
	if (has_path)
		*folder = candidate;
	else
		free(candidate.path);
	strlist_free(&mounts);
	return has_path;
}

static bool
find_plain(const struct local_session *session, const char *path, struct private_folder *folder)
{
	const struct launch *launch = &session->base.options.launch;

	if (try_folder(session, path,
	               (struct private_folder){launch_path(launch, FOLDER_HOME), SESSION_HOME,
	                                       FOLDER_HOME},
	               folder))
		return true;
	if (launch->isolation == ISOLATION_LANDLOCK)
		return try_folder(session, path,
		                  (struct private_folder){launch_path(launch, FOLDER_TMP),
		                                          SESSION_TMP, FOLDER_TMP},
		                  folder);
	return try_folder(session, path,
	                  (struct private_folder){xstrdup("/tmp"), SESSION_TMP, NULL}, folder) ||
	       try_folder(session, path,
	                  (struct private_folder){xstrdup("/dev/shm"), SESSION_SHM, NULL}, folder);
}

bool
private_folder_find(const struct local_session *session, const char *path,
                    struct private_folder *folder)
{
	const struct launch *launch = &session->base.options.launch;

	if (path[0] != '/' || launch->isolation == ISOLATION_NONE || !launch->folder)
		return false;

	char *plain = path_normalize(path);
	bool is_found = find_plain(session, plain, folder);

	/* A path that goes in through the workspace cannot leave it, even by "..". */
	if (is_found && launch->workspace && path_is_within(launch->workspace, folder->path) &&
	    path_is_within(path, launch->workspace)) {
		replace_string(&folder->path, NULL);
		is_found = false;
	}
	free(plain);
	return is_found;
}
