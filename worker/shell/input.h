/*
 * A cell's standard input. It is /dev/null, but in a cell whose client answers, bash's own reads of
 * it ask for a line: those of `read`, `select` and `mapfile`. Bash still parses what it is given.
 */
#pragma once

#include <stdbool.h>

/* Once, in the template. */
void input_install(void);

/* In a new worker, while descriptor 0 is still the session's. */
void input_enter_session(void);

/* Before each cell, and with false after it. */
void input_allow(bool client_answers);

/* In a subshell, as soon as it is forked. */
void input_enter_subshell(void);
