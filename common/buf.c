#include "common/buf.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"

#define SMALLEST_CAPACITY 128
#define LARGEST_KEPT_CAPACITY (4 * KIB)
#define LARGEST_IGNORED_GAP MIB

/* Returns room for `len` more bytes and a NUL. */
static char *
reserve(struct buf *buf, size_t len)
{
	size_t consumed = buf->base ? (size_t)(buf->data - buf->base) : 0;

	if (buf->base && len < buf->capacity - consumed - buf->len &&
	    consumed < LARGEST_IGNORED_GAP)
		return buf->data + buf->len;
	/* Moving at most four times what was consumed keeps a queue's cost linear. */
	if (consumed > 0 && consumed >= buf->len / 4) {
		memmove(buf->base, buf->data, buf->len);
		consumed = 0;
	}
	size_t needed = consumed + buf->len + len + 1;
	if (!buf->base || needed > buf->capacity) {
		buf->capacity = MAX(MAX(needed, 2 * buf->capacity), SMALLEST_CAPACITY);
		buf->base = xreallocarray(buf->base, buf->capacity, 1);
	}
	buf->data = buf->base + consumed;
	return buf->data + buf->len;
}

void
buf_add(struct buf *buf, const void *data, size_t len)
{
	if (len == 0)
		return;
	memcpy(reserve(buf, len), data, len);
	buf->len += len;
}

void
buf_add_char(struct buf *buf, char c)
{
	*reserve(buf, 1) = c;
	buf->len++;
}

void
buf_add_big_endian(struct buf *buf, uint64_t number, size_t bytes)
{
	while (bytes-- > 0)
		buf_add_char(buf, (char)(number >> 8 * bytes));
}

void
buf_add_string(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

__attribute__((format(printf, 2, 0))) static void
add_formatted(struct buf *buf, const char *format, va_list args)
{
	int saved_errno = errno;
	char *text = xvasprintf(format, args);

	buf_add_string(buf, text);
	free(text);
	errno = saved_errno;
}

void
buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_formatted(buf, format, args);
	va_end(args);
}

bool
fail(struct buf *why, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_formatted(why, format, args);
	va_end(args);
	return false;
}

ssize_t
buf_read(struct buf *buf, int fd, size_t limit)
{
	char *room = reserve(buf, limit);
	ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, limit));

	if (got > 0)
		buf->len += got;
	return got;
}

bool
buf_flush(struct buf *buf, int fd)
{
	while (buf->len > 0) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, buf->data, buf->len));

		if (written < 0)
			return errno == EAGAIN;
		buf_consume(buf, written);
	}
	return true;
}

void
buf_consume(struct buf *buf, size_t len)
{
	assert(len <= buf->len);
	if (len == buf->len) {
		buf_clear(buf);
		return;
	}
	buf->data += len;
	buf->len -= len;
}

void
buf_truncate(struct buf *buf, size_t len)
{
	assert(len <= buf->len);
	buf->len = len;
}

void
buf_clear(struct buf *buf)
{
	if (buf->capacity > LARGEST_KEPT_CAPACITY)
		buf_free(buf);
	buf->data = buf->base;
	buf->len = 0;
}

void
buf_free(struct buf *buf)
{
	free(buf->base);
	*buf = (struct buf){0};
}

const char *
buf_string(struct buf *buf)
{
	*reserve(buf, 0) = '\0';
	return buf->data;
}

char *
buf_take(struct buf *buf)
{
	const char *text = buf_string(buf);
	char *taken = memmove(buf->base, text, buf->len + 1);

	*buf = (struct buf){0};
	return taken;
}
