/* Entering new namespaces, without privileges. The caller must have no other thread. */
#pragma once

#include "common/buf.h"

/*
 * The id that replaces root's: exec would give uid 0 its capabilities back, and a nested namespace
 * cannot map it.
 */
#define ROOT_REPLACEMENT_ID 1000

/* Enters user, mount, IPC and UTS namespaces. The caller's next child starts a PID namespace. */
bool namespaces_enter(bool keep_network, struct buf *why);

/* Just after a user namespace has been entered: maps the ids that the process had outside it. */
bool namespaces_map_ids(uid_t uid, gid_t gid, struct buf *why);
