/* Access to files that their owner has made unreadable or read-only, as cells do. */
#pragma once

#include <stdbool.h>

/*
 * Where Linux allows, enters a user namespace, in which none of the user's own files can refuse
 * this process by their mode. There is no way back, and root loses its power over others' files.
 * Returns whether it has entered one.
 */
bool own_files(void);
