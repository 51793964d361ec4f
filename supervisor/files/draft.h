/*
 * New contents for a file, which appear whole or not at all. The file keeps its mode and, where
 * that is permitted, its owner. Failure is false, with the cause in the place's `why`.
 *
 * A draft has no name, so a process that is killed leaves none. The exceptions are the instant
 * before it replaces an older file, and file systems without O_TMPFILE: there it is .cellar-XXXX.
 */
#pragma once

#include "supervisor/files/beneath.h"

struct draft {
	const struct beneath *place;
	const char *name;
	int folder, fd;
	char temporary[32]; /* its own name in `folder`, or "" */
};

/* Makes any missing folders. Call draft_close() afterwards, even if it fails. */
bool draft_open(struct draft *draft, const struct beneath *place);
bool draft_write(struct draft *draft, const void *data, size_t len);
bool draft_publish(struct draft *draft);
void draft_close(struct draft *draft);
