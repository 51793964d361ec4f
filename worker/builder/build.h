/*
 * Building a session's sandbox, in the order that it happens. Any step that fails stops it.
 * docs/security.md says what each kind of isolation promises.
 */
#pragma once

#include "common/fd.h"
#include "protocol/errors.h"
#include "protocol/setup.h"

/*
 * Forks the process that is to call build_sandbox(). Under namespaces the child is PID 1 of a new
 * PID namespace, and the caller must have every capability in its own user namespace.
 */
pid_t build_fork(enum isolation isolation);

/*
 * Under namespaces the caller ends up inside the sandbox, in a user namespace of the session's own
 * whose ids are not yet mapped. Appends to `handles` what a process needs to enter: the descriptors
 * of enum namespace_fd, or Landlock's ruleset. See folders.h for `link` and `documents_socket`.
 *
 * For an isolated fork, the caller stays in its user namespace, and `overlays` has the
 * detached mounts of its launch's.
 */
enum error_code build_sandbox(struct setup *setup, int link, int documents_socket,
                              const int *overlays, struct fd_parcel *handles, struct buf *why);
