/* What the keeper does to the worker and to all that descends from it. */
#pragma once

#include "protocol/link.h"

/* SIGINT to the cell's foreground children, then to the worker. */
void family_interrupt(pid_t worker, const struct link_interrupt *interrupt);

/* Reaps what has exited. True, with `end` filled in, if the worker was among them. */
bool family_reap(pid_t worker, struct link_end *end);

/*
 * Kills and reaps every descendant, or with `spare_copies` all but the copies, their keepers, and
 * the survivors that `mark` gives. If the worker is still among them, fills in `end`. Returns
 * whether there are survivors.
 */
bool family_sweep(pid_t worker, bool spare_copies, struct link_mark mark, struct link_end *end);

/* Whether any descendant is left, other than the copies and their keepers. */
bool family_has_survivors(void);
