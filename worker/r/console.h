/*
 * The worker is R's front end, through the hooks that R documents in Rinterface.h. R's own loop
 * stays at the bottom of the stack, so cells run at the real top level, and whatever jumps there
 * (an error, an interrupt, quit) ends no more than a cell. See session.R for the other half.
 */
#pragma once

#include <stdbool.h>

/* What has happened since the last console_take_events(). */
struct console_events {
	bool interrupted; /* and R has not yet noticed */
	bool quit;
	int status; /* of quit() */
};

/* In the template: finds R's symbols, or ends the process. */
void console_find(void);

/* In a new worker. From now on, R's loop reads `line` whenever it wants more. */
void console_install(const char *line);

/*
 * Until R's loop next reads, interrupts pass. With `can_ask`, R is interactive and its reads go to
 * the client; with `is_result`, what it prints is the cell's result.
 */
void console_open(bool can_ask, bool is_result);

struct console_events console_take_events(void);

/* Whether any of a result has been written since console_open(). */
bool console_has_result(void);

/* As a real quit(): runs .Last and finalizers, and removes the temporary folder. */
void console_quit(void);
