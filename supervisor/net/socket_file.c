#include "supervisor/net/socket_file.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "protocol/errors.h"
#include "supervisor/base/home.h"

#define LONGEST_PATH (sizeof(((struct sockaddr_un *)0)->sun_path) - 1)

void
socket_file_init(struct socket_file *file, const char *path, bool is_in_run)
{
	char *absolute = path_absolute(NULL, path);

	/* From a deep working directory, only the relative path may fit. */
	*file =
	    (struct socket_file){.path = xstrdup(strlen(absolute) > LONGEST_PATH ? path : absolute),
	                         .base = path_parent(absolute)};
	if (is_in_run) {
		file->run = path_parent(file->base);
		replace_string(&file->base, path_parent(file->run));
	}
	while (!is_in_run && !socket_file_has_base(file))
		replace_string(&file->base, path_parent(file->base));
	free(absolute);
}

void
socket_file_free(struct socket_file *file)
{
	free(file->path);
	free(file->run);
	free(file->base);
	*file = (struct socket_file){0};
}

bool
socket_file_fits(const struct socket_file *file, struct buf *why)
{
	return strlen(file->path) <= LONGEST_PATH ||
	       fail(why,
	            "the socket path %s is too long: %zu bytes, of at most %zu" SOCKET_UNUSABLE,
	            file->path, strlen(file->path), LONGEST_PATH);
}

bool
socket_file_has_base(const struct socket_file *file)
{
	return access(file->base, F_OK) == 0 || errno != ENOENT;
}

static bool
make_folders(const struct socket_file *file, struct buf *why)
{
	char *path = path_absolute(NULL, file->path), *folder = path_parent(path);
	bool ok = file->run
	              ? home_secure_folder(file->run, why) && home_secure_folder(folder, why)
	              : file_make_folders(folder, 0700) ||
	                    fail(why, "cannot make the folder %s: %m" SOCKET_UNUSABLE, folder);

	free(path);
	free(folder);
	return ok;
}

/* Waits up to `wait_ms` for a listener to hang up. With no listener, errno says why. */
static bool
is_listening(const struct sockaddr_un *address, int wait_ms)
{
	int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	bool is_connected =
	    probe >= 0 && connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0;
	bool is_full = !is_connected && errno == EAGAIN;

	if (is_connected && poll(&(struct pollfd){.fd = probe}, 1, wait_ms) < 0)
		log_warning("cannot wait on %s: %m", address->sun_path);
	fd_close(&probe);
	return is_connected || is_full;
}

/* Only a socket of ours that nobody listens on is removed. */
static bool
clear_path(const struct sockaddr_un *address, int wait_ms, struct buf *why)
{
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status) < 0)
		return errno == ENOENT || fail(why, "cannot look at %s: %m" SOCKET_UNUSABLE, path);
	if (!S_ISSOCK(status.st_mode))
		return fail(why, "%s exists and is not a socket" SOCKET_UNUSABLE, path);
	if (status.st_uid != geteuid())
		return fail(why, "the socket %s belongs to another user" SOCKET_UNUSABLE, path);
	if (is_listening(address, wait_ms) && is_listening(address, 0))
		return fail(why, "already running: %s is in use" SEE_RUNBOOK("already-running"),
		            path);
	return (errno == ECONNREFUSED && unlink(path) == 0) ||
	       fail(why, "cannot replace the socket %s: %m" SOCKET_UNUSABLE, path);
}

int
socket_file_listen(struct socket_file *file, int wait_ms, struct buf *why)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	errno = 0;
	if (!socket_file_fits(file, why))
		return -1;
	memcpy(address.sun_path, file->path, strlen(file->path));
	if (!make_folders(file, why) || !clear_path(&address, wait_ms, why))
		return -1;
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	/* The file takes the socket's mode, so it is never more open than this. */
	if (fd < 0 || fchmod(fd, 0600) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0 || !socket_file_claim(file)) {
		fail(why, "cannot make the socket %s: %m" SOCKET_UNUSABLE, file->path);
		fd_close(&fd);
	}
	return fd;
}

bool
socket_file_claim(struct socket_file *file)
{
	struct stat status;

	if (lstat(file->path, &status) < 0)
		return false;
	file->device = status.st_dev;
	file->inode = status.st_ino;
	return true;
}

/* The inode number cannot be reused while the socket is open. */
bool
socket_file_is_intact(const struct socket_file *file)
{
	struct stat status;

	return file->inode && lstat(file->path, &status) == 0 && status.st_ino == file->inode &&
	       status.st_dev == file->device;
}

void
socket_file_remove(struct socket_file *file)
{
	if (socket_file_is_intact(file) && unlink(file->path) < 0)
		log_warning("cannot remove %s: %m", file->path);
	file->inode = 0;
}
