/* The file of a listening UNIX socket. The file is private, and never replaces a socket in use. */
#pragma once

#include <sys/types.h>

#include "common/buf.h"

#define SOCKET_UNUSABLE SEE_RUNBOOK("socket-unusable")

struct socket_file {
	char *path;
	char *run;  /* Cellar's folder, two levels above the file; NULL for a path of the user's */
	char *base; /* the nearest ancestor folder that Cellar must not recreate */
	dev_t device;
	ino_t inode; /* 0 unless this process has made the file, or taken it over */
};

/* Creates nothing. `is_in_run` says that the path is RUN/FOLDER/NAME: see places.h. */
void socket_file_init(struct socket_file *file, const char *path, bool is_in_run);
void socket_file_free(struct socket_file *file);

/* Whether the path is short enough for a socket. */
bool socket_file_fits(const struct socket_file *file, struct buf *why);

bool socket_file_has_base(const struct socket_file *file);

/*
 * Makes the folders and the file, and gives the listening socket; or -1, with `why`, and with errno
 * set if a resource ran out. A stale socket of this user's is replaced. A process that still
 * listens there gets `wait_ms` to go away.
 */
int socket_file_listen(struct socket_file *file, int wait_ms, struct buf *why);

/* Records the file now at the path as this process's own. False with errno. */
bool socket_file_claim(struct socket_file *file);

/* Whether the path still leads to the claimed file. */
bool socket_file_is_intact(const struct socket_file *file);

/* Unlinks the file if it is intact, and gives up the claim. */
void socket_file_remove(struct socket_file *file);
