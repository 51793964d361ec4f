/*
 * A growing run of bytes, added to at the back and consumed from the front. All zeros is an
 * empty buffer. Callers may read `data` and `len`; any change to the buffer may move `data`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/macros.h"

struct buf {
	char *data;
	size_t len;
	char *base;
	size_t capacity;
};

void buf_add(struct buf *buf, const void *data, size_t len);
void buf_add_char(struct buf *buf, char c);
void buf_add_big_endian(struct buf *buf, uint64_t number, size_t bytes);
void buf_add_string(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2);

/* Appends one read(2) of at most `limit` bytes, and returns its result. Retries on EINTR. */
ssize_t buf_read(struct buf *buf, int fd, size_t limit);

/* Writes and consumes what a non-blocking descriptor takes. EAGAIN is no failure. */
bool buf_flush(struct buf *buf, int fd);

void buf_consume(struct buf *buf, size_t len);
void buf_truncate(struct buf *buf, size_t len);

/* Empties the buffer, keeping its memory only if that is small. */
void buf_clear(struct buf *buf);
void buf_free(struct buf *buf);

/* The contents with a NUL after them, until the next change. */
const char *buf_string(struct buf *buf);

/* The same as a string for free(3), leaving the buffer empty. */
char *buf_take(struct buf *buf);

/* For functions that explain a failure: appends to `why`, keeps errno, and returns false. */
bool fail(struct buf *why, const char *format, ...) PRINTF_LIKE(2);
