/*
 * Catches each way in which bash abandons a command or ends itself, and unwinds its functions,
 * redirections and sourced files. Left to itself, a bash that means to exit skips that.
 */
#pragma once

#include <stdnoreturn.h>

enum escape {
	ESCAPE_NONE,
	ESCAPE_COMMAND, /* an error after which a script goes on to its next command */
	ESCAPE_SHELL,   /* a script would have ended, with the status in $? */
};

/* Once, in the template. */
void escapes_install(void);

/*
 * Calls step(data), and returns how the step ended. Does not nest, and never returns in a subshell.
 */
enum escape escapes_catch(void (*step)(void *), void *data);

/* From inside a step: ends it with ESCAPE_SHELL. */
noreturn void escapes_end_step(void);

/* In a subshell, whose exits are real. */
void escapes_release(void);
