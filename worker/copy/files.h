/*
 * A copy's own descriptors and mappings of files, and whether each file has changed. stale.h has
 * what follows from a change. False with errno.
 */
#pragma once

#include "protocol/channel.h"
#include "worker/copy/survey.h"

/* Kept with an open file as its F_SETSIG, which nothing else uses for files. */
enum mark {
	MARK_WATCHED = 62,
	MARK_LOCK_KEEPER = 63
};

/* In the source: each descriptor, and then what they have in common. */
bool files_describe(struct descriptor *descriptor);
bool files_describe_all(void);

/* After the fork: waits, if it must, until a write to a file or a journal would show. */
void files_await_tick(void);

/* In a parked copy: keeps a way to the file, but holds no lock on it and cannot write to it. */
bool files_park(struct descriptor *descriptor);
bool files_park_mappings(void);

/*
 * In a live copy: opens the file again where it stood, or for a fork the one in its own workspace.
 * With JOB_BESIDE, what could overwrite the source's writes is opened for reading alone.
 */
bool files_renew(struct descriptor *descriptor, const struct copy_order *order, uint32_t flags);

/* After all of those. It leaves the mappings read. */
bool files_renew_mappings(const struct copy_order *order);

/* Notes the file as it is now, for files_compare(). */
bool files_stamp(struct descriptor *descriptor);
enum change files_compare(const struct descriptor *descriptor);

/* Whether the file has been renamed or deleted since the last survey. */
bool files_has_left_its_path(const struct descriptor *descriptor);

/* Whether it writes at a position of its own, and not at the file's end. */
bool files_can_overwrite(const struct descriptor *descriptor);

/* Whether its writes and a live source's could land on each other, with no lock to stop them. */
bool files_could_collide(const struct descriptor *descriptor);

/* Whether it has a write lock that stands for the file's journals too: see journals.h. */
bool files_is_database(const struct descriptor *descriptor);

/* Whether the file is there to be changed by other processes while it is mapped. */
bool files_is_shared_memory(const struct descriptor *descriptor);
