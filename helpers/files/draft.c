#include "helpers/files/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/random.h"

#define ACL "system.posix_acl_access"

static void
choose_name(struct draft *draft)
{
	char suffix[17];

	random_hex(suffix, sizeof(suffix));
	snprintf(draft->temporary, sizeof(draft->temporary), ".cellar-%s", suffix);
}

static bool
create(struct draft *draft, mode_t mode)
{
	draft->fd = openat(draft->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (draft->fd < 0 && errno == EOPNOTSUPP) {
		choose_name(draft);
		draft->fd = openat(draft->folder, draft->temporary,
		                   O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
		if (draft->fd < 0)
			*draft->temporary = '\0';
	}
	return draft->fd >= 0;
}

/* The draft may have inherited an access control list from its folder. */
static bool
copy_acl(const struct draft *draft)
{
	char acl[XATTR_SIZE_MAX];
	ssize_t len = getxattr(FD_PATH(draft->old), ACL, acl, sizeof(acl));

	if (len >= 0)
		return fsetxattr(draft->fd, ACL, acl, len, 0) == 0;
	if (errno == ENODATA)
		return fremovexattr(draft->fd, ACL) == 0 || errno == ENODATA;
	return errno == EOPNOTSUPP;
}

static bool
copy_permissions(const struct draft *draft, const struct stat *old)
{
	struct stat new;

	return file_inherit_status(draft->fd, old) && copy_acl(draft) &&
	       fstat(draft->fd, &new) == 0 && new.st_uid == old->st_uid &&new.st_gid == old->st_gid;
}

static bool
create_replacement(struct draft *draft, const struct stat *old)
{
	/* A rename would get past a file that is read-only. */
	if (access(FD_PATH(draft->old), W_OK) < 0)
		return false;
	if (create(draft, 0600)) {
		draft->in_place = !copy_permissions(draft, old);
		return true;
	}
	if (errno != EACCES && errno != EPERM && errno != EROFS)
		return false;
	draft->in_place = true;
	return (draft->fd = fd_of_memory("", 0)) >= 0;
}

bool
draft_open(struct draft *draft, const struct beneath *place)
{
	struct stat old;

	*draft = (struct draft){.place = place, .fd = -1, .old = -1};
	if ((draft->folder = beneath_make_parent(place, &draft->name)) < 0)
		return false;
	draft->old = openat(draft->folder, draft->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (draft->old < 0)
		return (errno == ENOENT && create(draft, 0666)) || beneath_fail(place);
	if (fstat(draft->old, &old) < 0)
		return beneath_fail(place);
	return beneath_require_file(place, &old) &&
	       (create_replacement(draft, &old) || beneath_fail(place));
}

bool
draft_write(struct draft *draft, const void *data, size_t len)
{
	return fd_write_all(draft->fd, data, len) || beneath_fail(draft->place);
}

static bool
link_as(const struct draft *draft, const char *name)
{
	return linkat(AT_FDCWD, FD_PATH(draft->fd), draft->folder, name, AT_SYMLINK_FOLLOW) == 0;
}

static bool
take_place(struct draft *draft)
{
	if (!*draft->temporary) {
		if (link_as(draft, draft->name))
			return true;
		if (errno != EEXIST)
			return false;
		/* Linux cannot link over a file. */
		choose_name(draft);
		if (!link_as(draft, draft->temporary))
			return false;
	}
	if (renameat(draft->folder, draft->temporary, draft->folder, draft->name) < 0)
		return false;
	*draft->temporary = '\0';
	return true;
}

static bool
copy_range(int from, int to, off_t start, off_t end)
{
	if (lseek(to, start, SEEK_SET) < 0)
		return false;
	while (start < end) {
		ssize_t sent = TEMP_FAILURE_RETRY(sendfile(to, from, &start, end - start));

		if (sent == 0)
			errno = EIO;
		if (sent <= 0)
			return false;
	}
	return true;
}

/* The part past the old end is written first, so that a full disk leaves the old contents. */
static bool
overwrite(const struct draft *draft, int file)
{
	const struct beneath *place = draft->place;
	struct stat old, new;

	if (fstat(file, &old) < 0 || fstat(draft->fd, &new) < 0)
		return beneath_fail(place);
	if (!copy_range(draft->fd, file, old.st_size, new.st_size)) {
		beneath_fail(place);
		if (ftruncate(file, old.st_size) == 0)
			return false;
	} else if (copy_range(draft->fd, file, 0, MIN(old.st_size, new.st_size)) &&
	           ftruncate(file, new.st_size) == 0 && fsync(file) == 0) {
		return true;
	} else {
		beneath_fail(place);
	}
	return fail(place->why, "; the file may be partly written");
}

bool
draft_publish(struct draft *draft)
{
	if (!draft->in_place) {
		if (fsync(draft->fd) == 0 && take_place(draft))
			return true;
		/* A file that is a mount point, as in a container, cannot be replaced. */
		if (errno != EBUSY || draft->old < 0)
			return beneath_fail(draft->place);
	}
	/* Without O_NONBLOCK, a lease on the file would block the open. */
	int file = open(FD_PATH(draft->old), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	bool ok = file >= 0 ? overwrite(draft, file) : beneath_fail(draft->place);

	fd_close(&file);
	return ok;
}

void
draft_close(struct draft *draft)
{
	if (*draft->temporary && unlinkat(draft->folder, draft->temporary, 0) < 0 &&
	    errno != ENOENT)
		log_warning("cannot remove the draft %s: %m", draft->temporary);
	fd_close(&draft->fd);
	fd_close(&draft->old);
	fd_close(&draft->folder);
}
