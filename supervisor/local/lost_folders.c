#include "supervisor/local/lost_folders.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"

/* A check takes several microseconds, which would slow a series of small cells. */
#define CHECK_INTERVAL_SECONDS 0.01

/* Checks the worker's view, since a fork's restart may have recreated the path on the host. */
static bool
is_lost_to(const struct local_session *session, const struct worker *worker, const char *name)
{
	char *root = xasprintf("/proc/%d/root", worker_pid(worker));
	char *inside = launch_path(&session->base.options.launch, name);
	char *path = xasprintf("%s%s", root, inside);
	struct stat status;
	bool is_lost = stat(path, &status) == 0
	                   ? status.st_nlink == 0
	                   : (errno == ENOENT || errno == ESTALE) && access(root, F_OK) == 0;

	free(path);
	free(inside);
	free(root);
	return is_lost;
}

static bool
is_missing(const struct local_session *session, const char *name)
{
	char *path = launch_host_path(&session->base.options.launch, name);
	bool missing = access(path, F_OK) < 0 && errno == ENOENT;

	free(path);
	return missing;
}

static bool
has_own_home(const struct local_session *session)
{
	return session->base.options.launch.isolation != ISOLATION_NONE;
}

/* NULL if neither is lost. */
static const char *
name_lost(bool workspace, bool home)
{
	return workspace && home ? "workspace and home have"
	       : workspace       ? "workspace has"
	       : home            ? "home has"
	                         : NULL;
}

bool
lost_folders_check_workspace(const struct local_session *session, struct buf *why)
{
	return !session->workspace || !is_missing(session, FOLDER_WORKSPACE) ||
	       fail(why,
	            "the session's workspace has been removed from outside; `restart` makes an "
	            "empty one, and `restore` brings back a checkpoint's files");
}

bool
lost_folders_check_unmoved(const struct local_session *session, struct buf *why)
{
	const char *workspace = session->base.options.launch.workspace;

	return !workspace || !session->worker || worker_works_in(session->worker, workspace) ||
	       fail(why,
	            "the workspace %s has been moved, removed or replaced, and cells still work in "
	            "the old folder; put that back, or restart the session to work in a new one",
	            workspace);
}

bool
lost_folders_include_workspace(const struct local_session *session, const struct worker *worker)
{
	return session->workspace && is_lost_to(session, worker, FOLDER_WORKSPACE);
}

void
lost_folders_report(struct local_session *session, struct answer *answer, bool has_failed)
{
	const struct worker *worker = session->worker;
	double now = ev_now(EV_DEFAULT), since = now - session->folders_checked;

	if (!worker || (!has_failed && since >= 0 && since < CHECK_INTERVAL_SECONDS))
		return;
	const char *lost =
	    name_lost(lost_folders_include_workspace(session, worker),
	              has_own_home(session) && is_lost_to(session, worker, FOLDER_HOME));

	if (lost && (has_failed || !session->reported_lost_folders)) {
		char *message = xasprintf(
		    "the session's %s been removed from outside (%s), and nothing can be saved "
		    "there until a `restart`, which loses the variables",
		    lost, session->base.options.launch.folder);

		answer_add_guard(answer, "files", message);
		free(message);
	}
	session->folders_checked = now;
	session->reported_lost_folders = lost;
}

void
lost_folders_note_start(struct local_session *session)
{
	if (!session->base.established)
		return;
	const char *lost = name_lost(session->workspace && is_missing(session, FOLDER_WORKSPACE),
	                             has_own_home(session) && is_missing(session, FOLDER_HOME));

	if (lost && !session->reported_lost_folders)
		replace_string(&session->notice,
		               xasprintf("%s%sthe session's %s been removed from outside, so this "
		                         "kernel began without those files",
		                         session->notice ?: "", session->notice ? "; " : "", lost));
	session->reported_lost_folders = false;
}
