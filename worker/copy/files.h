/*
 * Gives a copy its own descriptors and mappings of files, and tells whether each file has changed.
 * stale.h handles the changes. Failure is false, with errno.
 */
#pragma once

#include "protocol/channel.h"
#include "worker/copy/survey.h"

/* Kept with an open file as its F_SETSIG, which nothing else uses for files. */
enum mark {
	MARK_WATCHED = 62,
	MARK_RETAINED = 63
};

/* In the source: describe each descriptor, and then the locks and mappings that they share. */
bool files_describe(struct descriptor *descriptor);
bool files_describe_all(void);

/* After the fork: waits, if needed, until a write to a file or a journal would change its time. */
void files_await_tick(void);

/* In a parked copy: keeps an O_PATH descriptor, which holds no lock and cannot write. */
bool files_park(struct descriptor *descriptor);
bool files_park_mappings(void);

/*
 * In a live copy: reopens the file at the same position. A fork opens the file in its own
 * workspace. With JOB_BESIDE, a descriptor that could overwrite the source's writes becomes
 * read-only.
 */
bool files_renew(struct descriptor *descriptor, const struct copy_order *order, uint32_t flags);

/* Call after files_renew() for every descriptor. Leaves `mappings` up to date. */
bool files_renew_mappings(const struct copy_order *order, uint32_t flags);

/* Notes the file as it is now, for files_compare(). */
bool files_stamp(struct descriptor *descriptor);
enum change files_compare(const struct descriptor *descriptor);

/* Whether the file has been renamed or deleted since the last survey. */
bool files_has_left_its_path(const struct descriptor *descriptor);

/* Whether the descriptor writes at its own position, rather than appending. */
bool files_can_overwrite(const struct descriptor *descriptor);

/*
 * Whether the descriptor and a live source's could overwrite each other, with no lock to stop them.
 */
bool files_could_collide(const struct descriptor *descriptor);

/* Whether the descriptor has a write lock that covers the file's journals too: see journals.h. */
bool files_is_database(const struct descriptor *descriptor);

/* Whether other processes are expected to change the file while it is mapped. */
bool files_is_shared_memory(const struct descriptor *descriptor);
