/*
 * Between the supervisor and a tracker: the program that follows the files of one workspace, and of
 * the isolated forks that descend from it. docs/architecture.md has the design.
 *
 * A request is a line of JSON, and the next is sent only after its reply. A reply is a line with
 * `ok`, and perhaps `error`, `guards`, and `garbage`: folders to remove. Lines with only `progress`
 * may come before it. A field that stands for a descriptor gives its position in the line's parcel.
 * The tracker exits at the end of its socket, but first finishes the request that it is at.
 *
 *   op       fields                                        reply
 *   open     id, workspace, overlay, shown, tracks,
 *            is_fork
 *   close    id
 *   begin    id, span, undoable, oldest
 *   end      id, span, maps                                changed
 *   undo     id, since, files, open_files, maps            changed, replaced_files
 *   changes  id, patch, max_bytes, sharers                 changed, patch
 *   merge    id, parent, restricted                        changed
 *   fork     id, folder, home, overlay, workspace,         mounts, workspace, home;
 *            spare, maps, hidden                           or reused
 *   release  folder
 *
 * `id` names a session, and `span` one of its cells or tool calls. Spans are numbered in order:
 * `undo` takes those from `since` on, and those before `oldest` can no longer be undone. `maps` is
 * a kernel's /proc/PID/maps, which the tracker has no right to open. `sharers` has the ids of the
 * sessions whose changes count too. `hidden` has the paths that a fork is not to get.
 *
 * `workspace` and `home` in a request are places: {path, hidden, undo_folder} for a plain folder,
 * or what `fork` has given. In its reply each has a `place`, and if it is an overlay its root as
 * `overlay` and a detached `mount` of it. `mounts` is a mount namespace that has the overlays at
 * their paths. A place has all that a new tracker needs, should one be killed. `spare` is an
 * earlier fork's folder: if that is still as a new one would be, it is `reused`, and nothing is
 * made.
 */
#pragma once

#include "common/macros.h"

#define TRACKER_SOCKET_FD 0
#define TRACKER_PACK_FD 3 /* an empty file without a name */

/* Of `changed`, as JSON. It fits in the margin of the frame cap. */
#define MAX_CHANGED_BYTES MIB
