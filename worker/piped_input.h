/* The standard input of a cell that has JOB_PIPED. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Makes `fd`, which is taken over, descriptor 0 until piped_input_end(). False with errno. */
bool piped_input_begin(int fd);
void piped_input_end(void);
bool piped_input_is_active(void);

/*
 * If `fd` is the cell's pipe, waits until that can be read, with the watchdog's clock stopped.
 * False if a signal came first.
 */
bool piped_input_await(int fd);

/* As jobs_await_input(). Reads no further than the line's end, which may be CRLF. */
bool piped_input_read_line(const char **line, size_t *len);
