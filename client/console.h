/*
 * All that we write to standard output and standard error. Nothing is buffered, so the two keep
 * their order. A closed pipe ends us by SIGPIPE, after we have finished; see signals.h.
 */
#pragma once

#include "common/buf.h"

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

/* Writes text on lines of its own: it starts one, and ends one, where that is needed. */
void console_lines(enum std_stream stream, enum style style, const char *text, size_t len);

/* Ends the line, if one is begun. */
void console_end_line(enum std_stream stream);

/* Tells us where the terminal's own echo has left the cursor. */
void console_echoed(bool mid_line);

/* Whether it is a terminal that takes escape sequences. */
bool console_is_capable(enum std_stream stream);
size_t console_width(enum std_stream stream);

/* On a terminal, shows a line on standard error until the next write or call. NULL erases it. */
void console_progress(const char *text);

/* Whether standard output has failed. That has been reported, and the exit status must be 1. */
bool console_failed(void);

/*
 * One line on standard error, after "cellar: ". It is escaped, so it may hold anyone's text.
 * Formats may use %m. complain() returns false.
 */
void notify(const char *format, ...) PRINTF_LIKE(1);
bool complain(const char *format, ...) PRINTF_LIKE(1);

/* The same for another program's message, whose later lines are kept, indented. */
bool complain_at_length(const char *text);

/*
 * Until it is given NULL, complaints are appended there, bare and unescaped, and notices dropped.
 */
void console_divert(struct buf *messages);

/* Until it is given NULL, notices are appended there, as they would have been written. */
void console_divert_notices(struct buf *notices);
