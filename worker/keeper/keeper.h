/*
 * The keeper: the parent of one worker, and the subreaper of all that it starts. It delivers
 * interrupts, enforces limits, reports the worker's end, and leaves nothing running when it exits.
 * See protocol/link.h.
 */
#pragma once

#include <stdnoreturn.h>

#include "protocol/link.h"

/* Handles a LINK_JOIN, without waiting. The keeper closes the parcel afterwards. */
typedef void keeper_joiner(const struct fd_parcel *parcel);

/* Has the keeper serve a listener of renames.h, unless that is -1. There may be two. */
void keeper_serve_renames(int listener);

/* The link is at KEEPER_LINK_FD. `on_join` may be NULL. */
noreturn void keeper_run(pid_t worker, bool is_first, keeper_joiner *on_join);

/* The same for a spawned process. A child of another keeper may call this too. */
noreturn void keeper_run_process(pid_t process, bool is_first);
