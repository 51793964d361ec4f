/* What the mounted tree does. Nothing here waits, so a slow client holds up only its own reader. */
#pragma once

#define FUSE_USE_VERSION 35

#include <fuse3/fuse_lowlevel.h>

extern const struct fuse_lowlevel_ops operations;

/* Drops the requests that still wait when the mount has gone. */
void operations_end(void);
