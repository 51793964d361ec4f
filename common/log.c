#include "common/log.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "common/utf8.h"

/* A long message loses its middle, since the end of a message gives the remedy. */
#define KEPT_AT_EACH_END (PIPE_BUF / 2 - 128)

/* systemd names its stream, so that a program can tell if that is still its standard error. */
static bool
writes_to_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char identity[64];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;
	snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev,
	         (uintmax_t)status.st_ino);
	return strcmp(stream, identity) == 0;
}

static void
add_shortened(struct buf *line, const struct buf *message)
{
	if (message->len <= 2 * KEPT_AT_EACH_END) {
		buf_add(line, message->data, message->len);
		return;
	}
	const char *tail = message->data + message->len - KEPT_AT_EACH_END;
	size_t partial = utf8_offset(tail, KEPT_AT_EACH_END, 0);

	buf_add(line, message->data, utf8_valid_prefix(message->data, KEPT_AT_EACH_END));
	buf_add_string(line, " ... ");
	buf_add(line, tail + partial, KEPT_AT_EACH_END - partial);
}

static void
write_line(int priority, const char *text)
{
	static unsigned long dropped;
	struct pollfd reader = {.fd = STDERR_FILENO, .events = POLLOUT};
	struct buf message = {0}, line = {0};

	if (writes_to_journal())
		buf_printf(&line, "<%d>", priority);
	else
		buf_printf(&line, "%s: ", program_invocation_short_name);
	if (dropped > 0)
		buf_printf(&line, "(%lu lines lost) ", dropped);
	utf8_add_escaped(&message, text, strlen(text));
	add_shortened(&line, &message);
	buf_add_char(&line, '\n');

	if (poll(&reader, 1, 0) != 0 && write(STDERR_FILENO, line.data, line.len) > 0)
		dropped = 0;
	else
		dropped++;
	buf_free(&message);
	buf_free(&line);
}

__attribute__((format(printf, 2, 0))) static void
log_at(int priority, const char *format, va_list args)
{
	static bool logging;
	int saved_errno = errno;
	char *text;

	/* Logging allocates, and a failure of that is logged. */
	if (logging || vasprintf(&text, format, args) < 0) {
		dprintf(STDERR_FILENO, "%s: out of memory\n", program_invocation_short_name);
	} else {
		logging = true;
		write_line(priority, text);
		logging = false;
		free(text);
	}
	errno = saved_errno;
}

void
log_info(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	log_at(LOG_INFO, format, args);
	va_end(args);
}

void
log_warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	log_at(LOG_WARNING, format, args);
	va_end(args);
}

void
fatal(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	log_at(LOG_ERR, format, args);
	va_end(args);
	_exit(1);
}
