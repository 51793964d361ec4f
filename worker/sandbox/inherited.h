/*
 * What a preloaded module has left open for reading is on the host's own mounts. Through /proc, a
 * cell could open such a file again for writing, or walk out of such a folder.
 */
#pragma once

#include "common/buf.h"

/* Once in a template, for all its sessions: notes those descriptors. */
void inherited_survey(void);

/* In the new root: opens each again there. One whose file is not shown is left of no use. */
bool inherited_reopen(struct buf *why);
