/* Starting a spawned process in a sandbox that is built, as the child of its future keeper. */
#pragma once

#include "protocol/errors.h"
#include "protocol/setup.h"

/* Gives up what the session must not have. `ruleset` is Landlock's, or -1. */
typedef bool process_confiner(const struct launch *launch, int ruleset, struct buf *why);

/*
 * Executes the setup's program in a session of its own, and sends LINK_SPAWNED. Without a terminal
 * the program writes to `output` and to the caller's standard error. Leaves the caller with no
 * descriptor above its link, but for the terminal.
 */
enum error_code process_start(const struct setup *setup, int output, int ruleset,
                              process_confiner *confine, pid_t *pid, struct buf *why);
