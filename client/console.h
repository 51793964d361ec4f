/*
 * All output to standard output and standard error. Nothing is buffered, so the two keep their
 * order. A closed pipe ends the process by SIGPIPE, after its clean-up: see signals.h.
 */
#pragma once

#include "common/buf.h"

#define CONSOLE_PREFIX "cellar: "

enum std_stream {
	OUT = 1,
	ERR = 2
};
enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_ERROR,
	STYLE_NOTICE
};

void console_write(enum std_stream stream, const char *text, size_t len);

/* Writes text as whole lines, adding a newline before and after where needed. */
void console_lines(enum std_stream stream, enum style style, const char *text, size_t len);

/* Ends the current line, unless the cursor is at the start of a line. */
void console_end_line(enum std_stream stream);

/* If standard output takes escape sequences, writes one that leaves the cursor in its place. */
void console_control(const char *sequence);

/* While the terminal is raw, lines that are made here end in a carriage return too. */
void console_set_raw(bool is_raw);

/* Records where the terminal's own echo has left the cursor. */
void console_echoed(bool mid_line);

/* Whether the stream is a terminal that takes escape sequences. */
bool console_is_capable(enum std_stream stream);
size_t console_width(enum std_stream stream);

/* On a terminal, shows a line on standard error until the next write or call. NULL erases it. */
void console_progress(const char *text);

/* Whether standard output has failed. That has been reported, and the exit status must be 1. */
bool console_failed(void);

/*
 * Writes one line on standard error, after CONSOLE_PREFIX. The line is escaped, so it may hold
 * untrusted text. Formats may use %m. complain() returns false.
 */
void notify(const char *format, ...) PRINTF_LIKE(1);
bool complain(const char *format, ...) PRINTF_LIKE(1);

/* The same for another program's message, whose later lines are kept, indented. */
bool complain_at_length(const char *text);

/* Appends complaints to `messages`, bare and unescaped, and drops notices. NULL ends that. */
void console_divert(struct buf *messages);

/* Appends notices to `notices`, as they would have been written. NULL ends that. */
void console_divert_notices(struct buf *notices);
