/* How a template's child gets into a sandbox that the builder has made: see protocol/setup.h. */
#pragma once

#include "common/fd.h"
#include "protocol/errors.h"
#include "protocol/setup.h"

/*
 * Forks into the order's namespaces, and returns true only in the new process, which the sandbox's
 * keeper adopts. The template's memory is copied once. A failure is reported on the order's link.
 */
bool entry_fork(const struct fd_parcel *order, uint64_t key);

/*
 * Enters the order's namespaces, but for any user namespace of the session's own. For a process
 * that borrows another's memory, and is about to fork. False with errno.
 */
bool entry_join(const struct fd_parcel *order, uint64_t key);

/*
 * In the new process: gives up what the session must not have, and enters the working directory.
 * `uid` and `gid` are the template's.
 */
enum error_code entry_finish(const struct setup *setup, const struct fd_parcel *order, uid_t uid,
                             gid_t gid, struct buf *why);
