/* Entering a mount namespace that another of the user's processes has made. */
#pragma once

#include <stdbool.h>

/* Enters its user namespace too, which gives every capability there. False with errno. */
bool namespace_enter_mounts(int mounts);
