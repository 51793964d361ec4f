/*
 * The file `lock` in a supervisor's home, or in a durable supervisor's folder. The lock ends with
 * its process. The length of the locked range tells others whether the owner is serving, which
 * needs no room on the disk.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define HOME_LOCK_NAME "lock"

/* Gives a descriptor, or -1 with errno, which is EAGAIN if another process has the lock. */
int home_lock_take(const char *folder);

/* A new owner is not serving. False with errno. */
bool home_lock_set_serving(int lock, bool is_serving);

struct home_owner {
	pid_t pid;       /* 0 or less if the owner is in another PID namespace or on another host */
	bool is_serving; /* and not starting or stopping */
};

/* False if nobody has the lock. Never call on the caller's own lock, which would be released. */
bool home_lock_find_owner(const char *folder, struct home_owner *owner);
