/* The seccomp programs that confine cells. Each is compiled once. */
#pragma once

#include "protocol/launch.h"

/* The filter for a launch's isolation and network. NULL, with errno, if it cannot be compiled. */
const struct buf *filter_for(const struct launch *launch);

/*
 * As a system call's sixth argument, this lets through the two calls with which a fork mounts its
 * own workspace. A worker learns the key only then.
 */
uint64_t filter_key(void);
