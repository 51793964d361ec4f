/*
 * Setting up a session, in the order that it happens. Any step that fails stops it.
 * docs/security.md says what each kind of isolation promises.
 */
#pragma once

#include "protocol/errors.h"
#include "protocol/launch.h"

/*
 * Makes the session's folders, confines the process as the launch says, and enters the workspace.
 * The caller must have no other thread. Under namespaces the caller exits, and the function returns
 * in its child, which is PID 1. `needed` are the paths that the interpreter must see. `link` is
 * used only with a host workspace or documents. `documents_socket`, or -1, is closed.
 */
enum error_code sandbox_enter(const struct launch *launch, struct policy *policy,
                              const struct strlist *needed, int link, int documents_socket,
                              struct buf *why);

/* Call in a worker that has just split from its first keeper. Blocks signals to that keeper. */
bool sandbox_protect_keeper(enum isolation isolation, struct buf *why);
