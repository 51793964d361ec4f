/*
 * The files and folders that a preloaded module has left open for reading are on the host's own
 * mounts. Through /proc, a cell could open such a file again for writing, or walk out of such a
 * folder.
 */
#pragma once

#include "common/buf.h"

/* Once in a template, for all its sessions: notes those descriptors. */
void inherited_survey(void);

/* Call in the new root: reopens each descriptor there, or disables it if its file is not shown. */
bool inherited_reopen(struct buf *why);
