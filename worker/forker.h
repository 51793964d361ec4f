/*
 * The loop of a template, whatever its language: see protocol/launch.h. For each launch it forks
 * a process that prepares the session's folders, forks the worker, and becomes its keeper.
 */
#pragma once

#include "common/strlist.h"

/*
 * Call as early as possible: this may execute the program again, and then returns in that run. Sets
 * close-on-exec on the template's descriptors.
 */
bool forker_prepare(struct buf *why);

/*
 * Returns only in a worker, giving its channel. There, descriptor 0 is /dev/null, 1 and 2 are the
 * session's pipes, and the working directory is the workspace. The caller must have no other thread
 * that holds a lock which the worker will need. `paths` are what the interpreter must see in the
 * sandbox.
 */
int forker_serve(const struct strlist *paths);
