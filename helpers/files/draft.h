/*
 * New contents for a file that this process may write. The file keeps its mode, owner, group and
 * access control list. Failure is false, with the cause in the place's `why`.
 *
 * The contents appear whole or not at all, by a rename. Where no rename can do that, as in a
 * read-only folder or for another user's file, the finished draft is copied over the old contents.
 *
 * A draft has no name, so a process that is killed leaves none. The exceptions are the instant
 * before it replaces an older file, and file systems without O_TMPFILE: there it is .cellar-XXXX.
 */
#pragma once

#include "helpers/files/beneath.h"

struct draft {
	const struct beneath *place;
	const char *name;
	int folder, fd;
	int old;            /* the file that is there, as O_PATH, or -1 */
	bool in_place;      /* the draft is to be copied, not renamed */
	char temporary[32]; /* its own name in `folder`, or "" */
};

/* Makes any missing folders. Call draft_close() afterwards, even if it fails. */
bool draft_open(struct draft *draft, const struct beneath *place);
bool draft_write(struct draft *draft, const void *data, size_t len);
bool draft_publish(struct draft *draft);
void draft_close(struct draft *draft);
