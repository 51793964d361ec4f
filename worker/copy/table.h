/*
 * Lets a kernel's descriptors outlive it. A parked copy keeps one thread that shares the kernel's
 * table of descriptors, while its main thread has a table of its own. So the copy holds nothing
 * open that the kernel closes, and yet when the kernel dies no lock is dropped, no listener is
 * closed and no child loses its pipes. The copy that takes over is forked from that thread, into
 * that table.
 *
 * The two tables pass descriptors through a socket pair that both have: the mailbox.
 */
#pragma once

#include "worker/copy/spawn.h"
#include "worker/copy/survey.h"

bool table_is_mailbox(int fd);

/*
 * In the source, after the survey: true if any descriptor is worth holding, and the mailbox is
 * open.
 */
bool table_prepare(void);

/* In a child of FORK_TO_HOLD. False with errno. */
bool table_hold(void);

/* In a parked copy. */
bool table_is_held(void);
void table_release(void);

/* Forks the successor into the held table. False, with the table released, if it cannot try. */
bool table_spawn(const struct spawn *how);

/*
 * In that successor: makes the table like the parked copy's own, except for the inherited
 * descriptors, which are marked in the survey. `parcel` gets its numbers in this table. False with
 * errno.
 */
bool table_take_over(struct fd_parcel *parcel);

/* In any other copy. */
void table_forget(void);
