/* What becomes of a process's shared mappings of files in a fork that has its own workspace. */
#pragma once

#include <stdbool.h>

/*
 * Maps, in place of each file under `from`, the one of that name under `to`, so that the fork does
 * not write to its parent's. A file that is not there stays shared. False with errno.
 */
bool mappings_move(const char *from, const char *to);
