#include "helpers/files/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/nofollow.h"
#include "common/strlist.h"

static const char *
or_dot(const char *path)
{
	return *path ? path : ".";
}

bool
beneath_fail(const struct beneath *place)
{
	const char *path = or_dot(place->path);

	*place->cause = errno;
	if (errno == ELOOP)
		return fail(place->why, "%s: a part of this path has become a symbolic link", path);
	if (errno == EXDEV)
		return fail(place->why, "%s: this path leads out of its folder", path);
	if (errno == EACCES)
		return fail(place->why,
		            "%s: %m; a tool has only the permissions that a cell has, so check the "
		            "mode and owner of the file and of its folders",
		            path);
	return fail(place->why, "%s: %m", path);
}

static int
open_in(int folder, const char *path, int flags)
{
	return nofollow_open_beneath(folder, or_dot(path), flags);
}

static int
open_root(const struct beneath *place)
{
	int root = open(place->root, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (root < 0) {
		*place->cause = errno;
		fail(place->why, "cannot open the folder %s: %m", place->root);
	}
	return root;
}

static int
open_place(const struct beneath *place, int flags)
{
	int root = open_root(place);
	int fd = root < 0 ? -1 : open_in(root, place->path, flags);

	if (root >= 0 && fd < 0)
		beneath_fail(place);
	fd_close(&root);
	return fd;
}

int
beneath_open_folder(const struct beneath *place)
{
	return open_place(place, O_RDONLY | O_DIRECTORY);
}

bool
beneath_require_file(const struct beneath *place, const struct stat *status)
{
	if (S_ISREG(status->st_mode))
		return true;
	errno = S_ISDIR(status->st_mode) ? EISDIR : S_ISLNK(status->st_mode) ? ELOOP : EINVAL;
	return errno == EINVAL ? fail(place->why, "%s: not a regular file", place->path)
	                       : beneath_fail(place);
}

int
beneath_open_file(const struct beneath *place, int flags, struct stat *status)
{
	int handle = open_place(place, O_PATH), fd = -1;

	if (handle < 0)
		return -1;
	/* Without O_NONBLOCK, a lease on the file would block the open. */
	if (fstat(handle, status) < 0 ||
	    (beneath_require_file(place, status) &&
	     (fd = open(FD_PATH(handle), flags | O_NONBLOCK | O_CLOEXEC)) < 0))
		beneath_fail(place);
	fd_close(&handle);
	return fd;
}

static int
make_folder(int parent, const char *name)
{
	int fd = open_in(parent, name, O_PATH | O_DIRECTORY);

	if (fd < 0 && errno == ENOENT && (mkdirat(parent, name, 0777) == 0 || errno == EEXIST))
		fd = open_in(parent, name, O_PATH | O_DIRECTORY);
	return fd;
}

/* Opens the first `len` bytes of the path as a folder, and makes what is missing. */
static int
make_folders(const struct beneath *place, size_t len, bool needs_top)
{
	struct strlist parts = {0};
	int folder = open_root(place);

	strlist_split(&parts, place->path, len, '/');
	for (size_t i = 0; i < parts.count && folder >= 0; i++) {
		bool must_exist = i == 0 && needs_top;
		int next = must_exist ? open_in(folder, parts.items[i], O_PATH | O_DIRECTORY)
		                      : make_folder(folder, parts.items[i]);

		if (next < 0)
			beneath_fail(place);
		if (next < 0 && must_exist && errno == ENOENT)
			fail(place->why, "; first make the folder %s, with make_dir or in a cell",
			     parts.items[i]);
		fd_close(&folder);
		folder = next;
	}
	strlist_free(&parts);
	return folder;
}

int
beneath_make_folder(const struct beneath *place)
{
	if (place->path[0] != '/')
		return make_folders(place, strlen(place->path), false);
	errno = EXDEV;
	beneath_fail(place);
	return -1;
}

int
beneath_make_parent(const struct beneath *place, const char **name)
{
	*name = or_dot(basename(place->path));
	if (place->path[0] == '/' || strcmp(*name, "..") == 0) {
		errno = EXDEV;
		beneath_fail(place);
		return -1;
	}
	return make_folders(place, basename(place->path) - place->path, place->needs_top);
}
