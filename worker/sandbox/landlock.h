/* Landlock: all that can be had where user namespaces are forbidden. See docs/security.md. */
#pragma once

#include "protocol/errors.h"
#include "worker/sandbox/view.h"

/* These need no_new_privs. ERROR_UNSUPPORTED is for a view that Landlock cannot express. */
enum error_code landlock_confine(const struct view *view, struct buf *why);

/* Where Linux can, keeps a process on the host's network from its abstract UNIX sockets. */
bool landlock_scope_sockets(struct buf *why);

/* Where Linux can, lets a process signal only itself and what it goes on to start. */
bool landlock_scope_signals(struct buf *why);
