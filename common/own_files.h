/* Access to files that their owner has made unreadable or read-only, as cells do. */
#pragma once

/*
 * Where Linux allows, enters a user namespace, in which none of the user's own files can refuse
 * this process by their mode. There is no way back, and root loses its power over others' files.
 */
void own_files(void);
