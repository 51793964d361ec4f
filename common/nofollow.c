#include "common/nofollow.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"

#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

static int
fail_with(int error)
{
	errno = error;
	return -1;
}

static int
open_component(int folder, const char *name, int flags)
{
	int fd = TEMP_FAILURE_RETRY(openat(folder, name, flags | O_NOFOLLOW));
	struct stat status;

	/* With O_DIRECTORY, Linux reports a link as it does any other file. */
	if (fd < 0 && errno == ENOTDIR) {
		bool is_link = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		               S_ISLNK(status.st_mode);

		return fail_with(is_link ? ELOOP : ENOTDIR);
	}
	/* With O_PATH alone, Linux opens the link itself. */
	if (fd < 0 || (flags & (O_PATH | O_DIRECTORY | O_NOFOLLOW)) != O_PATH)
		return fd;
	if (fstat(fd, &status) == 0) {
		if (!S_ISLNK(status.st_mode))
			return fd;
		errno = ELOOP;
	}
	fd_close(&fd);
	return -1;
}

/* Replaces *folder with a folder in it, or with -1. */
static void
enter(int *folder, const char *name)
{
	int next = open_component(*folder, name, FOLDER_FLAGS);

	fd_close(folder);
	*folder = next;
}

/* Whether *folder still lies `depth` levels below `top`. Leaves *folder at that ancestor. */
static bool
is_below(int *folder, size_t depth, int top)
{
	struct stat found, expected;

	for (; depth > 0 && *folder >= 0; depth--)
		enter(folder, "..");
	if (*folder < 0 || fstat(*folder, &found) < 0 || fstat(top, &expected) < 0)
		return false;
	errno = EXDEV;
	return file_is_same(&found, &expected);
}

static int
open_by_components(int top, const char *path, int flags, bool beneath)
{
	char copy[PATH_MAX], *rest = copy;
	const char *name;
	size_t depth = 0;

	if (!*path)
		return fail_with(ENOENT);
	if (!memccpy(copy, path, '\0', sizeof(copy)))
		return fail_with(ENAMETOOLONG);
	int folder = openat(top, *path == '/' ? "/" : ".", FOLDER_FLAGS);

	while (name = strsep(&rest, "/"), rest && folder >= 0) {
		if (*name && strcmp(name, ".") != 0) {
			enter(&folder, name);
			depth++;
		}
	}
	int fd = folder < 0 ? -1 : open_component(folder, *name ? name : ".", flags);

	if (fd >= 0 && beneath && !is_below(&folder, depth, top))
		fd_close(&fd);
	fd_close(&folder);
	return fd;
}

static int
open_path(int folder, const char *path, int flags, bool beneath)
{
	struct open_how how = {.flags = flags | O_CLOEXEC,
	                       .resolve = RESOLVE_NO_SYMLINKS | (beneath ? RESOLVE_BENEATH : 0)};
	int fd = (int)TEMP_FAILURE_RETRY(syscall(SYS_openat2, folder, path, &how, sizeof(how)));

	/* A seccomp filter may give either error. An EPERM about the file itself will recur. */
	if (fd < 0 && (errno == ENOSYS || errno == EPERM))
		return open_by_components(folder, path, flags | O_CLOEXEC, beneath);
	return fd;
}

int
nofollow_open(const char *path, int flags)
{
	return open_path(AT_FDCWD, path, flags, false);
}

static bool
goes_up(const char *path)
{
	for (const char *at = path; (at = strstr(at, "..")); at++)
		if ((at == path || at[-1] == '/') && (at[2] == '/' || at[2] == '\0'))
			return true;
	return false;
}

int
nofollow_open_beneath(int folder, const char *path, int flags)
{
	/* A rename during the walk could make ".." lead anywhere. */
	if (*path == '/' || goes_up(path))
		return fail_with(EXDEV);
	return open_path(folder, path, flags, true);
}
