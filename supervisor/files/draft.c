#include "supervisor/files/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/random.h"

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
	draft->fd = openat(draft->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (draft->fd < 0 && errno == EOPNOTSUPP) {
		choose_name(draft);
		draft->fd = openat(draft->folder, draft->temporary,
		                   O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	}
	return draft->fd >= 0;
}

bool
draft_open(struct draft *draft, const struct beneath *place)
{
	struct stat old;

	*draft = (struct draft){.place = place, .fd = -1};
	if ((draft->folder = beneath_make_parent(place, &draft->name)) < 0)
		return false;
	if (fstatat(draft->folder, draft->name, &old, AT_SYMLINK_NOFOLLOW) < 0)
		return (errno == ENOENT && create(draft, 0666)) || beneath_fail(place);
	if (!beneath_require_file(place, &old))
		return false;
	/* A rename would get past a file that is read-only. */
	return (faccessat(draft->folder, draft->name, W_OK, AT_EACCESS) == 0 &&
	        create(draft, 0600) && file_inherit_status(draft->fd, &old)) ||
	       beneath_fail(place);
}

bool
draft_write(struct draft *draft, const void *data, size_t len)
{
	return fd_write_all(draft->fd, data, len) || beneath_fail(draft->place);
}

static bool
link_as(const struct draft *draft, const char *name)
{
	char self[32];

	snprintf(self, sizeof(self), "/proc/self/fd/%d", draft->fd);
	return linkat(AT_FDCWD, self, draft->folder, name, AT_SYMLINK_FOLLOW) == 0;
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

bool
draft_publish(struct draft *draft)
{
	return (fsync(draft->fd) == 0 && take_place(draft)) || beneath_fail(draft->place);
}

void
draft_close(struct draft *draft)
{
	if (*draft->temporary && unlinkat(draft->folder, draft->temporary, 0) < 0 &&
	    errno != ENOENT)
		log_warning("cannot remove the draft %s: %m", draft->temporary);
	fd_close(&draft->fd);
	fd_close(&draft->folder);
}
