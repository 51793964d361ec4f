#include "client/console.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/signals.h"
#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/utf8.h"

#define DEFAULT_WIDTH 80
#define ERASE_LINE "\r\033[K"
#define END_STYLE "\033[0m"

static const char *const style_codes[] = {
    [STYLE_BOLD] = "\033[1m",
    [STYLE_ERROR] = "\033[31m",
    [STYLE_NOTICE] = "\033[33m",
};

static bool broken[ERR + 1];
static bool showing_progress, terminal_is_raw;
static struct buf *diversion, *notice_diversion;

static bool
streams_are_one_file(void)
{
	static int answer = -1;
	struct stat out, err;

	if (answer < 0)
		answer = fstat(OUT, &out) == 0 && fstat(ERR, &err) == 0 && file_is_same(&out, &err);
	return answer;
}

static bool *
is_mid_line(enum std_stream stream)
{
	static bool mid_line[ERR + 1];

	return &mid_line[streams_are_one_file() ? OUT : stream];
}

static void
emit(enum std_stream stream, const char *text, size_t len)
{
	if (broken[stream] || fd_write_all(stream, text, len))
		return;
	broken[stream] = true;
	if (errno == EPIPE)
		signals_end_by(SIGPIPE);
	else if (stream == OUT)
		complain("cannot write to standard output: %m");
}

static void
erase_progress(void)
{
	if (!showing_progress)
		return;
	showing_progress = false;
	emit(ERR, ERASE_LINE, strlen(ERASE_LINE));
}

void
console_write(enum std_stream stream, const char *text, size_t len)
{
	if (len == 0)
		return;
	erase_progress();
	*is_mid_line(stream) = text[len - 1] != '\n';
	emit(stream, text, len);
}

void
console_control(const char *sequence)
{
	if (console_is_capable(OUT))
		emit(OUT, sequence, strlen(sequence));
}

void
console_set_raw(bool is_raw)
{
	terminal_is_raw = is_raw;
}

static const char *
line_ending(enum std_stream stream)
{
	return terminal_is_raw && isatty(stream) ? "\r\n" : "\n";
}

void
console_end_line(enum std_stream stream)
{
	if (*is_mid_line(stream))
		console_write(stream, line_ending(stream), strlen(line_ending(stream)));
}

static bool
has_colour(enum std_stream stream)
{
	const char *refusal = getenv("NO_COLOR");

	return !(refusal && *refusal) && console_is_capable(stream);
}

void
console_lines(enum std_stream stream, enum style style, const char *text, size_t len)
{
	bool styled = style != STYLE_PLAIN && has_colour(stream);
	struct buf lines = {0};

	if (len > 0 && text[len - 1] == '\n')
		len--;
	buf_add_string(&lines, styled ? style_codes[style] : "");
	buf_add(&lines, text, len);
	buf_printf(&lines, "%s%s", styled ? END_STYLE : "", line_ending(stream));
	console_end_line(stream);
	console_write(stream, lines.data, lines.len);
	buf_free(&lines);
}

void
console_echoed(bool mid_line)
{
	for (enum std_stream stream = OUT; stream <= ERR; stream++)
		if (isatty(stream))
			*is_mid_line(stream) = mid_line;
}

bool
console_is_capable(enum std_stream stream)
{
	const char *terminal = getenv("TERM");

	return terminal && *terminal && strcmp(terminal, "dumb") != 0 && isatty(stream);
}

size_t
console_width(enum std_stream stream)
{
	struct winsize size;

	return ioctl(stream, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_WIDTH;
}

void
console_progress(const char *text)
{
	erase_progress();
	if (!text || !console_is_capable(ERR))
		return;
	console_end_line(ERR);
	/* A line that wraps cannot be erased. No character has more columns than bytes. */
	emit(ERR, text, utf8_valid_prefix(text, strnlen(text, console_width(ERR) - 1)));
	showing_progress = true;
}

bool
console_failed(void)
{
	return broken[OUT];
}

void
console_divert(struct buf *messages)
{
	diversion = messages;
}

void
console_divert_notices(struct buf *notices)
{
	notice_diversion = notices;
}

static void
say(enum style style, const char *prefix, const char *text, size_t len)
{
	struct buf line = {0};

	if (notice_diversion && style == STYLE_NOTICE) {
		buf_add_string(notice_diversion, prefix);
		utf8_add_escaped(notice_diversion, text, len);
		buf_add_char(notice_diversion, '\n');
		return;
	}
	if (diversion) {
		if (style == STYLE_ERROR) {
			buf_add(diversion, text, len);
			buf_add_char(diversion, '\n');
		}
		return;
	}
	buf_add_string(&line, prefix);
	utf8_add_escaped(&line, text, len);
	console_lines(ERR, style, line.data, line.len);
	buf_free(&line);
}

__attribute__((format(printf, 2, 0))) static void
say_formatted(enum style style, const char *format, va_list args)
{
	char *text = xvasprintf(format, args);

	say(style, CONSOLE_PREFIX, text, strlen(text));
	free(text);
}

void
notify(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say_formatted(STYLE_NOTICE, format, args);
	va_end(args);
}

bool
complain(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say_formatted(STYLE_ERROR, format, args);
	va_end(args);
	return false;
}

bool
complain_at_length(const char *text)
{
	for (const char *prefix = CONSOLE_PREFIX; *text; prefix = "  ") {
		size_t len = strcspn(text, "\n");

		say(STYLE_ERROR, prefix, text, len);
		text += len + (text[len] == '\n');
	}
	return false;
}
