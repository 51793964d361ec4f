/* Entering a namespace that another of the user's processes has made. */
#pragma once

#include <stdbool.h>

/*
 * Enters its user namespace too, which gives every capability there. `kind` is as for setns(2).
 * False with errno.
 */
bool namespace_enter(int namespace, int kind);
bool namespace_enter_mounts(int mounts);
