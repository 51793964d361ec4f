/*
 * Confinement by Landlock, the fallback where user namespaces are forbidden. See docs/security.md.
 */
#pragma once

#include "protocol/errors.h"
#include "worker/sandbox/view.h"

/* These need no_new_privs. ERROR_UNSUPPORTED is for a view that Landlock cannot express. */
enum error_code landlock_confine(const struct view *view, struct buf *why);

/* If Linux supports it, denies access to the host network's abstract UNIX sockets. */
bool landlock_scope_sockets(struct buf *why);

/* If Linux supports it, lets a process signal only itself and its future descendants. */
bool landlock_scope_signals(struct buf *why);
