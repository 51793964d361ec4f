#include "client/transfer/landing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/console.h"
#include "common/alloc.h"
#include "common/fd.h"
#include "common/nofollow.h"
#include "common/random.h"
#include "protocol/tools.h"

static int
folder_of(const struct landing *landing)
{
	return landing->folder < 0 ? AT_FDCWD : landing->folder;
}

/* A new file's mode is subject to the umask, and a replacement's is not. */
static bool
open_draft(struct landing *landing, mode_t mode, bool replaces)
{
	const char *target = landing->target;
	char suffix[9];

	random_hex(suffix, sizeof(suffix));
	char *draft = xasprintf("%.*s.cellar-%s", (int)(basename(target) - target), target, suffix);

	landing->fd = openat(folder_of(landing), draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
	                     replaces ? 0600 : mode);
	if (landing->fd < 0) {
		free(draft);
		return false;
	}
	landing->draft = draft;
	return !replaces || fchmod(landing->fd, mode & ACCESSPERMS) == 0;
}

bool
landing_open(struct landing *landing, const char *path)
{
	struct stat status;

	if (strcmp(path, "-") == 0)
		return (landing->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0;

	bool exists = stat(path, &status) == 0;

	if (exists && !S_ISREG(status.st_mode))
		return (landing->fd = open(path, O_WRONLY | O_CLOEXEC)) >= 0;
	landing->target = (exists ? realpath(path, NULL) : NULL) ?: xstrdup(path);
	return open_draft(landing, exists ? status.st_mode : 0666, exists);
}

static int
open_parent(int top, const char *path)
{
	char *parent = xasprintf("%.*s.", (int)(basename(path) - path), path);
	int fd = nofollow_open_beneath(top, parent, O_PATH | O_DIRECTORY);

	free(parent);
	return fd;
}

bool
landing_open_beneath(struct landing *landing, int top, const char *path, bool is_executable)
{
	struct stat status;

	landing->target = xstrdup(basename(path));
	if ((landing->folder = open_parent(top, path)) < 0)
		return false;

	bool replaces =
	    fstatat(landing->folder, landing->target, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISREG(status.st_mode);

	return open_draft(landing,
	                  tool_mode_executable(replaces ? status.st_mode : 0666, is_executable),
	                  replaces);
}

bool
landing_make_folder(int top, const char *path)
{
	int parent = open_parent(top, path), folder = -1;

	if (parent >= 0 && (mkdirat(parent, basename(path), 0777) == 0 || errno == EEXIST))
		folder = nofollow_open_beneath(parent, basename(path), O_PATH | O_DIRECTORY);

	bool ok = folder >= 0;

	fd_close(&folder);
	fd_close(&parent);
	return ok;
}

bool
landing_publish(struct landing *landing)
{
	int folder = folder_of(landing);

	if (landing->draft && (fsync(landing->fd) < 0 ||
	                       renameat(folder, landing->draft, folder, landing->target) < 0))
		return false;
	replace_string(&landing->draft, NULL);
	return true;
}

void
landing_close(struct landing *landing)
{
	if (landing->draft && unlinkat(folder_of(landing), landing->draft, 0) < 0)
		complain("cannot remove %s: %m", landing->draft);
	fd_close(&landing->fd);
	fd_close(&landing->folder);
	free(landing->draft);
	free(landing->target);
}
