/*
 * Tells whether a host workspace's path still names the folder that a worker's sandbox entered.
 * The mount may hang, so this asks only Linux's cache of names, and never the file system. A change
 * made on a network file system's server shows once anything on this machine has looked the path
 * up.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "supervisor/base/cached_path.h"
#include "supervisor/kernel/worker_state.h"

void
host_workspace_accept(struct worker *worker, const struct link_workspace *id,
                      struct fd_parcel *parcel)
{
	if (parcel->count != 1) {
		worker_lacks_descriptor(worker, "workspace");
		return;
	}
	fd_close(&worker->family->workspace.fd);
	worker->family->workspace.fd = parcel->fds[--parcel->count];
	worker->family->workspace.id = *id;
}

static struct link_workspace
id_of(const struct statx *status)
{
	return (struct link_workspace){makedev(status->stx_dev_major, status->stx_dev_minor),
	                               status->stx_ino};
}

static bool
identify(const char *path, struct link_workspace *id)
{
	struct statx status;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &status) < 0)
		return false;
	*id = id_of(&status);
	return true;
}

static bool
is_same(struct link_workspace a, struct link_workspace b)
{
	return a.device == b.device && a.inode == b.inode;
}

/* False if the path is missing or not cached. */
static bool
look_up_cached(const char *path, struct link_workspace *id)
{
	struct statx status;

	if (!cached_path_stat(path, &status))
		return false;
	*id = id_of(&status);
	return true;
}

/* A link in /proc follows its folder's renames, and gains " (deleted)" if the folder is removed. */
static bool
link_has_target(const char *link, const char *path)
{
	char target[PATH_MAX];
	ssize_t len = readlink(link, target, sizeof(target));

	return len == (ssize_t)strlen(path) && memcmp(target, path, len) == 0;
}

bool
worker_works_in(const struct worker *worker, const char *workspace)
{
	const struct family *family = worker->family;
	struct link_workspace found, current;
	char cwd[32];

	if (family->workspace.fd < 0)
		return true;
	/* The lookup is preferred: only it sees a mount that covers the folder. */
	bool is_cached = look_up_cached(workspace, &found);

	if (is_cached ? is_same(found, family->workspace.id)
	              : link_has_target(FD_PATH(family->workspace.fd), workspace))
		return true;
	if (family->has_namespaces)
		return false;
	/* A cell that sees the host's paths can change into the new folder. */
	snprintf(cwd, sizeof(cwd), "/proc/%d/cwd", worker->pid);
	return is_cached ? identify(cwd, &current) && is_same(found, current)
	                 : link_has_target(cwd, workspace);
}
