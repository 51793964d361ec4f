#include "common/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/macros.h"

union rights_space {
	struct cmsghdr aligned;
	char bytes[CMSG_SPACE(FD_MAX_PASSED * sizeof(int))];
};

void
fd_close(int *fd)
{
	int saved_errno = errno;

	/* Linux frees the descriptor whatever close() returns. */
	if (*fd >= 0)
		(void)close(*fd);
	*fd = -1;
	errno = saved_errno;
}

bool
fd_set_nonblocking(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags >= 0 && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
}

const char *
fd_path(char path[FD_PATH_SIZE], int fd)
{
	snprintf(path, FD_PATH_SIZE, "/proc/self/fd/%d", fd);
	return path;
}

bool
fd_write_all(int fd, const void *data, size_t len)
{
	struct pollfd room = {.fd = fd, .events = POLLOUT};

	for (size_t done = 0; done < len;) {
		ssize_t written = write(fd, (const char *)data + done, len - done);

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN ? TEMP_FAILURE_RETRY(poll(&room, 1, -1)) < 0
		                         : errno != EINTR)
			return false;
	}
	return true;
}

int
fd_of_memory(const void *data, size_t len)
{
	int fd = memfd_create("cellar", MFD_CLOEXEC);

	if (fd >= 0 && (!fd_write_all(fd, data, len) || lseek(fd, 0, SEEK_SET) < 0))
		fd_close(&fd);
	return fd;
}

bool
fd_ensure_standard(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return false;
	return true;
}

static bool
is_among(int fd, const int *fds, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fds[i] == fd)
			return true;
	return false;
}

/* Makes room in a full table, by closing a descriptor that fd_arrange() would close anyway. */
static bool
close_unwanted(const int *fds, size_t count, const int *moved, size_t moved_count)
{
	int fd = (int)count;

	while (is_among(fd, fds, count) || is_among(fd, moved, moved_count))
		fd++;
	return close(fd) == 0;
}

bool
fd_arrange(const int *fds, size_t count)
{
	int above[FD_MAX_ARRANGED] = {0};

	if (count > COUNT_OF(above)) {
		errno = EINVAL;
		return false;
	}
	/* Move by way of higher numbers, since a source may occupy another's target. */
	for (size_t i = 0; i < count; i++)
		while ((above[i] = fcntl(fds[i], F_DUPFD, (int)count)) < 0)
			if (errno != EMFILE || !close_unwanted(fds, count, above, i))
				return false;
	for (size_t i = 0; i < count; i++)
		if (dup2(above[i], (int)i) < 0)
			return false;
	closefrom((int)count);
	return true;
}

ssize_t
fd_send(int socket, const void *data, size_t len, const struct fd_parcel *parcel)
{
	union rights_space space = {0};
	struct iovec bytes = {(void *)data, len};
	struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};

	if (parcel && parcel->count > 0) {
		size_t size = parcel->count * sizeof(int);

		message.msg_control = &space;
		message.msg_controllen = CMSG_SPACE(size);
		space.aligned.cmsg_level = SOL_SOCKET;
		space.aligned.cmsg_type = SCM_RIGHTS;
		space.aligned.cmsg_len = CMSG_LEN(size);
		memcpy(space.bytes + CMSG_LEN(0), parcel->fds, size);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

ssize_t
fd_receive(int socket, void *data, size_t len, struct fd_parcel *parcel)
{
	union rights_space space;
	struct iovec bytes = {data, len};
	struct msghdr message = {.msg_iov = &bytes,
	                         .msg_iovlen = 1,
	                         .msg_control = &space,
	                         .msg_controllen = sizeof(space)};
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

	parcel->count = 0;
	if (got < 0)
		return -1;
	for (struct cmsghdr *c = CMSG_FIRSTHDR(&message); c; c = CMSG_NXTHDR(&message, c)) {
		if (c->cmsg_level != SOL_SOCKET || c->cmsg_type != SCM_RIGHTS)
			continue;
		parcel->count = (c->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(parcel->fds, CMSG_DATA(c), parcel->count * sizeof(int));
	}
	if (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC))
		fd_parcel_close(parcel);
	if (message.msg_flags & MSG_TRUNC) {
		errno = EMSGSIZE;
		return -1;
	}
	return got;
}

void
fd_parcel_close(struct fd_parcel *parcel)
{
	while (parcel->count > 0)
		fd_close(&parcel->fds[--parcel->count]);
}

bool
fd_parcel_has(const struct fd_parcel *parcel, int fd)
{
	for (size_t i = 0; i < parcel->count; i++)
		if (parcel->fds[i] == fd)
			return true;
	return false;
}

pid_t
fd_peek_sender(int socket)
{
	/* Credentials come first, which leaves no room for unwanted descriptors. */
	union {
		struct cmsghdr aligned;
		char bytes[CMSG_SPACE(sizeof(struct ucred))];
	} space = {0};
	struct msghdr message = {.msg_control = &space, .msg_controllen = sizeof(space)};
	struct ucred sender;
	char first;

	message.msg_iov = &(struct iovec){&first, 1};
	message.msg_iovlen = 1;
	if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_PEEK | MSG_DONTWAIT)) <= 0 ||
	    space.aligned.cmsg_type != SCM_CREDENTIALS)
		return 0;
	memcpy(&sender, space.bytes + CMSG_LEN(0), sizeof(sender));
	return sender.pid;
}
