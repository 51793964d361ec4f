/*
 * Standard input, through the one buffer that the line editor, piped code and a cell's input()
 * share, so that none of them takes what was meant for another. Only input_fill() can block.
 */
#pragma once

#include "common/buf.h"

/* The limit on a line, and on a paste. */
#define MAX_INPUT_BYTES (16 * MIB)

enum input_status {
	INPUT_LINE,
	INPUT_WAITING,
	INPUT_ENDED
};

/* Reads once. Call it when connection_wait() gives WAKE_INPUT. */
void input_fill(void);

/* The bytes that are read and not yet used. Callers consume from this buffer. */
struct buf *input_buffer(void);

/* Whether the input has ended. A terminal says so once for each Ctrl-D. */
bool input_take_end(void);

/* Appends the next line without its ending. A line over the limit is reported, and ends input. */
enum input_status input_take_line(struct buf *line);

/* Whether the input ended for an error, which has been reported. */
bool input_failed(void);

/* For Ctrl-C: the terminal discards only what is unread, so this discards the buffer too. */
void input_discard_typed(void);

/* Turns the terminal's echo off or on. Failure is reported. */
bool input_hide(bool hide);
