/* Entering new namespaces, without privileges. The caller must have no other thread. */
#pragma once

#include "common/buf.h"

/* Never root: exec would give capabilities back to it, and a nested namespace cannot map it. */
#define STAND_IN_FOR_ROOT 1000

/* Enters user, mount, IPC and UTS namespaces; its next child starts a PID namespace. */
bool namespaces_enter(bool keep_network, struct buf *why);

/* Just after a user namespace has been entered: maps the ids that the process had outside it. */
bool namespaces_map_ids(uid_t uid, gid_t gid, struct buf *why);
