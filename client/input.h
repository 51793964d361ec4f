/*
 * Standard input, through the one buffer that the line editor, piped code and a cell's input()
 * share, so that none of them takes what was meant for another. Only input_fill() can block.
 */
#pragma once

#include "common/buf.h"

/* Of a line, and of a paste. */
#define MAX_INPUT_BYTES (16 * MIB)

enum input_status {
	INPUT_LINE,
	INPUT_WAITING,
	INPUT_ENDED
};

/* Reads once. Call it when connection_wait() gives WAKE_INPUT. */
void input_fill(void);

/* What has been read and not yet used. Callers consume from it. */
struct buf *input_buffer(void);

/* Whether the input has ended. A terminal says so once for each Ctrl-D. */
bool input_take_end(void);

/* Appends the next line without its ending. One over the limit is reported, and ends the input. */
enum input_status input_take_line(struct buf *line);

/* Whether the input ended for an error, which has been reported. */
bool input_failed(void);

/* For Ctrl-C, which makes a terminal forget only what we have not read yet. */
void input_discard_typed(void);

/* Stops a terminal showing what is typed, or lets it again. Failure is reported. */
bool input_hide(bool hide);
