/* Listing, interrupting, reaping and killing a keeper's worker and all that descends from it. */
#pragma once

#include "common/proctree.h"
#include "protocol/link.h"

/* Appends the descendants of any keeper, without the keepers that it has adopted and theirs. */
void descendants_list(struct proctree *tree, pid_t keeper);

/*
 * Appends all of this keeper's descendants, but for isolated forks, which have their own first
 * keepers. No cell can pass for one of those. The cost grows with the family.
 */
void descendants_list_with_copies(struct proctree *tree);

/* Whether this keeper has any descendant, other than copies and their keepers. */
bool descendants_exist(void);

/* Sends SIGINT to the worker, and then to the foreground processes that its cell started. */
void descendants_interrupt(pid_t worker, const struct link_interrupt *interrupt);

/* Signals the group that a spawned process leads, and its terminal's foreground group. */
void descendants_signal(pid_t process, int signal);

/* Reaps the children that have exited. True, with `end` filled in, if the worker was one. */
bool descendants_reap(pid_t worker, struct link_end *end);

/*
 * Kills and reaps every descendant. With `spare_copies` it spares the copies, their keepers, and
 * the processes older than `cutoff`. Fills in `end` if it reaps the worker. Returns whether the
 * cutoff spared any process.
 */
bool descendants_kill(pid_t worker, bool spare_copies, struct link_cutoff cutoff,
                      struct link_end *end);
