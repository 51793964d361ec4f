/*
 * The caller's terminal, on standard input and output, while it stands for a process's terminal.
 * Failures are reported here.
 */
#pragma once

#include "common/buf.h"

/* Whether standard input and standard output are both a terminal. */
bool terminal_is_present(void);

/* Adds `rows` and `cols` to a request. */
void terminal_put_size(struct buf *request);

/* The caller's TERM, if the system's own terminfo folders describe that; or else NULL. */
const char *terminal_type(void);

/* Passes every key and every byte as it is. Repeat the call after this process was stopped. */
bool terminal_make_raw(void);

/* Gives the terminal its settings back. Does nothing unless it is raw. */
void terminal_restore(void);

/* Takes all of the process's output, to learn what terminal_reset() must undo. */
void terminal_note_output(const char *data, size_t len);

/* Turns off what a program that has not cleaned up may have left on, such as mouse reports. */
void terminal_reset(void);
