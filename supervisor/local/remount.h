/*
 * A mount that hides a path, or keeps it read-only, is lost when the host replaces the file, as an
 * editor or git does by renaming. Such mounts are made again before the next cell or process. While
 * nothing has changed, that costs a cached lookup for each such path, and no process.
 */
#pragma once

#include "supervisor/local/session.h"

/* Whether the kernel's sandbox may have lost a mount. */
bool remount_is_needed(const struct local_session *session);

/* Leaves the queue's head in place. On failure, rejects the queued cells. */
struct task *remount_start(struct local_session *session);

/* The same outside the queue. `done` is called from the loop, unless the remount is cancelled. */
typedef void remount_callback(void *context, enum error_code code, const char *message);
struct remount *remount_begin(struct local_session *session, remount_callback *done, void *context);
void remount_cancel(struct remount *remount);

/* Call when the session gets another kernel, which may be in another sandbox. */
void remount_reset(struct local_session *session);
