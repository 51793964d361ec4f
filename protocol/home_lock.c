#include "protocol/home_lock.h"

#include <errno.h>
#include <fcntl.h>

#include "common/alloc.h"
#include "common/fd.h"

static int
open_lock(const char *folder, int flags)
{
	char *path = xasprintf("%s/" HOME_LOCK_NAME, folder);
	int fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);

	free(path);
	return fd;
}

/* Not flock(), which a child that the owner has just forked would hold after the owner's death. */
int
home_lock_take(const char *folder)
{
	int fd = open_lock(folder, O_RDWR | O_CREAT);

	if (fd >= 0 && fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1}) < 0) {
		errno = errno == EACCES ? EAGAIN : errno;
		fd_close(&fd);
	}
	return fd;
}

/* A serving owner locks the whole file, as older supervisors always do. */
bool
home_lock_set_serving(int lock, bool is_serving)
{
	struct flock rest = {.l_type = is_serving ? F_WRLCK : F_UNLCK, .l_start = 1};

	return fcntl(lock, F_SETLK, &rest) == 0;
}

bool
home_lock_find_owner(const char *folder, struct home_owner *owner)
{
	struct flock found = {.l_type = F_WRLCK, .l_len = 1};
	int fd = open_lock(folder, O_RDONLY);
	bool is_locked = fd >= 0 && fcntl(fd, F_GETLK, &found) == 0 && found.l_type != F_UNLCK;

	*owner = (struct home_owner){found.l_pid, is_locked && found.l_len == 0};
	fd_close(&fd);
	return is_locked;
}
