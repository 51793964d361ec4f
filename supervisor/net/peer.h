/* Identifies the process at the other end of a socket. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Whether a process is certainly outside the namespaces of every sandbox of any supervisor. `pid`
 * is from SO_PEERCRED. False for a process that has gone.
 */
bool peer_is_outside_sandboxes(pid_t pid);
