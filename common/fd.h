/*
 * Descriptors. Functions retry on EINTR, and report failure with false or -1 and errno.
 * Descriptors that they receive are close-on-exec.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define FD_MAX_PASSED 12
#define FD_MAX_ARRANGED 288

/* Closes *fd unless it is -1, and makes it -1. Keeps errno. */
void fd_close(int *fd);

bool fd_set_nonblocking(int fd);

/* A path that leads to an open file, even one with O_PATH or no name. Valid to the block's end. */
#define FD_PATH(fd) fd_path((char[FD_PATH_SIZE]){0}, fd)
#define FD_PATH_SIZE 32
const char *fd_path(char path[FD_PATH_SIZE], int fd);

/* Writes everything, waiting if the descriptor is non-blocking. */
bool fd_write_all(int fd, const void *data, size_t len);

/* A file without a name that holds these bytes, to be read from its start. */
int fd_of_memory(const void *data, size_t len);

/* Opens /dev/null on those of 0, 1 and 2 that are closed, so that nothing else lands there. */
bool fd_ensure_standard(void);

/* For a new process: moves each fds[i] to number i, inheritable, and closes all the others. */
bool fd_arrange(const int *fds, size_t count);

/* The descriptors that are passed with a message on a UNIX socket. */
struct fd_parcel {
	int fds[FD_MAX_PASSED];
	size_t count;
};

/*
 * sendmsg(2) and recvmsg(2), without SIGPIPE. A message that does not fit is EMSGSIZE, and a parcel
 * that does not fit arrives empty.
 */
ssize_t fd_send(int socket, const void *data, size_t len, const struct fd_parcel *parcel);
ssize_t fd_receive(int socket, void *data, size_t len, struct fd_parcel *parcel);
void fd_parcel_close(struct fd_parcel *parcel);
bool fd_parcel_has(const struct fd_parcel *parcel, int fd);

/* The sender of the next message on a socket with SO_PASSCRED, as a pid of this namespace; or 0. */
pid_t fd_peek_sender(int socket);
