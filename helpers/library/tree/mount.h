/* The tree as a FUSE file system. */
#pragma once

/*
 * Enters namespaces of its own, and makes a read-only mount that is attached nowhere. Returns its
 * descriptor, and in *device that of /dev/fuse; or -1 where FUSE is not to be had.
 */
int mount_make(int *device);

/* Takes over `device`, and returns when the last copy of the mount has gone. */
void mount_serve(int device);
