/* Reads lines at a terminal through libedit: history, Tab completion and bracketed paste. */
#pragma once

#include "client/session.h"

enum edit {
	EDIT_ENTERED,
	EDIT_PASTED, /* more of the paste follows, so the cell is not over */
	EDIT_CANCELLED,
	EDIT_ENDED,
};

void editor_open(struct session *opened, const struct options *options);
void editor_close(void);

/* Appends one line, without its newline, to the cell so far. The line starts as `indent`. */
enum edit editor_read(struct buf *cell, const char *indent);

/* Gives the terminal its usual settings, for a cell to run, until the next editor_read(). */
void editor_release(void);
