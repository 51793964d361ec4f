#include "worker/copy/lock_keepers.h"

#include <fcntl.h>

#include "common/file.h"
#include "worker/copy/files.h"
#include "worker/copy/locks.h"

static bool has_lock_keepers;

bool
lock_keepers_add(int fd)
{
	has_lock_keepers = true;
	locks_drop_own(fd);
	return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl(fd, F_SETSIG, MARK_LOCK_KEEPER) == 0;
}

static bool
is_last_of_its_file(int fd, const struct pages *numbers)
{
	struct stat own, status;

	PAGES_FOREACH (const int, other, numbers)
		if (fcntl(*other, F_GETSIG) != MARK_LOCK_KEEPER && fstat(*other, &status) == 0 &&
		    fstat(fd, &own) == 0 && file_is_same(&status, &own))
			return false;
	return true;
}

void
lock_keepers_close(void)
{
	static struct pages numbers;

	if (!has_lock_keepers)
		return;
	has_lock_keepers = !pages_list_descriptors(&numbers);
	PAGES_FOREACH (int, fd, &numbers) {
		if (fcntl(*fd, F_GETSIG) != MARK_LOCK_KEEPER)
			continue;
		if (is_last_of_its_file(*fd, &numbers))
			fd_close(fd);
		else
			has_lock_keepers = true;
	}
}
